/* The value of --sensors: a list of back ends, kinds and labels, with commas between. */
#pragma once

#include "sensor/sensor.h"

#define DEFAULT_SELECTOR "usual"

/* "usual" for NULL. */
string_vec selection_split(const char *selection);
/* Whether the word is this back end's name, with or without an argument: "papi:EVENT". */
bool selector_names_backend(const char *selector, const struct sensor_backend *backend);
/* Whether the back end has to be tried to find what the word asks for. */
bool selector_needs_backend(const char *selector, const struct sensor_backend *backend);
/* A kind such as "gpu", or a label such as "gpu0". */
bool selector_is_label(const char *selector);
bool selector_matches(const char *selector, const struct sensor *sensor);
