/* Energy can be compared only for equal work. */
#pragma once

#include "diff/diff.h"

/* Adds a note if the sides hold different numbers of steps, or declare different amounts of work.
 * `has_range` says whether --since or --until cut the runs. */
void diff_check_work(struct diff *diff, bool has_range);
