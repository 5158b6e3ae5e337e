/* Compares the instances of a region in the steady state. */
#pragma once

#include "diff/each/each_diff.h"

/* Sets `diff->each`, and changes the diff's rows and notes. */
void each_compare(struct diff *diff, struct each_diff *each);
void each_free(struct each_diff *each);
