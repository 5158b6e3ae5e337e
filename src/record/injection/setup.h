/* Decides which variables and preloads the program gets, from the table of back ends. */
#pragma once

#include "record/injection/environment.h"

/* Fills in the settings and the notes. */
void injection_plan(struct injection *injection);
/* Applies the settings to this process. It is a child_setup. */
void injection_export(void *context, int64_t start_ns);
