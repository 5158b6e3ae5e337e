/* Says which instances each run's figure rests on, and which were left out. */
#pragma once

#include <stdio.h>

#include "diff/diff.h"

void left_out_print(FILE *out, const struct diff *diff);
/* Adds the member `each`. */
void left_out_add_json(json_t *json, const struct diff *diff);
