/* A list's rows as JSON lines that LDMS takes. docs/top.md has their members. */
#pragma once

#include <stdio.h>

#include "top/view.h"

/* The largest rows, and one for all the others. */
void top_print_json_lines(FILE *out, const struct snapshot *snapshot, const struct top_view *view,
                          enum run_state state, size_t max_rows);
