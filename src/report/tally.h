#pragma once

#include "base/fields.h"

/* What every table's rows begin with. */
struct tally {
    const char *name;
    double calls, seconds, joules;
};

#define TALLY_COLUMNS                                                                              \
    FIELD(struct tally, name), FIELD(struct tally, calls), FIELD(struct tally, seconds),           \
        FIELD(struct tally, joules)
