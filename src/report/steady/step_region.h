/* Guesses which region is a program's step: one that repeats, and launches most of the work. */
#pragma once

#include "report/profile.h"

/* The path of the region that looks like the program's steps, or NULL. */
const char *steady_step_region(const struct profile *profile);
