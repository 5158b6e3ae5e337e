/* Prints a diff as text or JSON. */
#pragma once

#include <stdio.h>

#include "diff/diff.h"

/* The totals, up to `max_rows` of each kind, and the notes. */
void diff_print_table(FILE *out, const struct diff *diff, size_t max_rows);
void diff_print_json(FILE *out, const struct diff *diff);
void diff_print_notes(FILE *out, const struct diff *diff);
