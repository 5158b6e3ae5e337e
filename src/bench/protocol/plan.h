/* What the recorded process is to do. It travels there as JSON, in one word. */
#pragma once

#include <stdbool.h>

#include "base/fields.h"

#define BETWEEN_COMMANDS "--vs"

struct plan {
    const char *benchmark;
    double trial_s, rest_s;
    int64_t repeats, warmups;
    const char *only, *precisions, *modes; /* lists, with commas */
    const char *device, *python;
    int64_t batch, sequence; /* 0 for each model's own */
    bool show_output;
};

extern const struct field plan_fields[];
