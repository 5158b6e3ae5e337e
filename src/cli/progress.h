/* A progress line for long work, shown only if stderr is a terminal. */
#pragma once

#include <stdint.h>

#include "base/progress.h"

struct progress_line {
    const char *activity;
    int64_t began_ns, drawn_ns;
};

struct progress progress_line_start(struct progress_line *line, const char *activity);
void progress_line_end(const struct progress_line *line);
