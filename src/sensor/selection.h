/* Parses and matches the value of --sensors: a comma-separated list of selectors, each a back end,
 * a kind or a label. */
#pragma once

#include "sensor/sensor.h"

#define DEFAULT_SELECTOR "usual"

/* Splits at commas. NULL gives DEFAULT_SELECTOR. */
string_vec selection_split(const char *selection);
/* Whether the selector is this back end's name, with or without an argument: "papi:EVENT". */
bool selector_names_backend(const char *selector, const struct sensor_backend *backend);
/* Whether the back end must be tried to satisfy the selector. */
bool selector_needs_backend(const char *selector, const struct sensor_backend *backend);
/* A kind such as "gpu", or a label such as "gpu0". */
bool selector_is_label(const char *selector);
bool selector_matches(const char *selector, const struct sensor *sensor);
