/* The columns of `top`: what each shows of a row, and how it sorts. */
#pragma once

#include "base/units.h"
#include "top/figures/snapshot.h"

/* In their order on the screen. */
enum column {
    COLUMN_NAME,
    COLUMN_OWNER,
    COLUMN_CALLS,
    COLUMN_TIME,
    COLUMN_ENERGY,
    COLUMN_INTERVAL,
    COLUMN_SHARE,
    COLUMN_WATTS,
    COLUMN_DYNAMIC,
    COLUMN_DYNAMIC_INTERVAL,
    COLUMN_BUSY,
    COLUMN_WORK,
    COLUMN_EACH,
    COLUMN_EACH_INTERVAL,
    COLUMN_UNIT,
    COLUMN_LATENCY,
    COLUMN_FIRST_TOKEN,
    COLUMN_REMARK,
    COLUMN_TREND,
    COLUMN_COUNT
};

struct column_info {
    const char *heading;
    int min_width; /* so that columns keep their place as the figures change */
    /* On a narrow screen, the lowest ranks stay. The second is for the list of work. */
    int rank, work_rank;
    bool left, sorts;
};

extern const struct column_info top_columns[COLUMN_COUNT];

/* NaN if it is unknown, or if the column holds text. */
double column_number(enum column column, const struct snapshot *snapshot,
                     const struct top_row *row);
/* Empty if it is unknown, and for the name and the trend, which depend on the screen. */
struct formatted column_text(enum column column, const struct snapshot *snapshot,
                             const struct top_row *row);
/* A new string: the name, shortened to `width` characters as a report does it. */
char *row_short_name(const struct top_row *row, int width);
