/* The lines above every table: the command, its time and energy, and what was measured. */
#pragma once

#include <stdio.h>

#include "report/profile.h"

void headline_print(FILE *out, const struct profile *profile);
