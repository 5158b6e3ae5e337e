/* The four columns with which every table of a report begins. */
#pragma once

#include "table/table.h"

struct tally {
    const char *name;
    double calls, seconds, joules;
};

#define TALLY_SUM_COLUMNS                                                                          \
    COLUMN(struct tally, calls, "calls", UNIT_COUNT),                                              \
        COLUMN(struct tally, seconds, "time", UNIT_SECONDS),                                       \
        COLUMN(struct tally, joules, "energy", UNIT_JOULES)
#define TALLY_COLUMNS COLUMN(struct tally, name, "name", UNIT_NONE), TALLY_SUM_COLUMNS

/* For qsort on rows: the most energy first or, without energy, the most time. */
int tally_compare(const void *a, const void *b);
/* Adds `part` to `sum`, skipping NaNs. */
void tally_add(struct tally *sum, const struct tally *part);
