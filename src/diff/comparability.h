/* Warns when two sets of runs are not comparable, as with different boards or power caps. */
#pragma once

#include "diff/diff.h"

/* Adds to the notes of a diff that diff_compare() has made. */
void diff_check_comparability(struct diff *diff);
