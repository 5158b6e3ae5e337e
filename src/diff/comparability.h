/* Warns of what makes two sets of runs hard to compare, such as different boards or power caps. */
#pragma once

#include "diff/diff.h"

/* Adds to the notes of a diff that diff_compare() has made. */
void diff_check_comparability(struct diff *diff);
