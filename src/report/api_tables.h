/* The tables of `report --by api`, from passes of their own. Unknown numbers are NaN. */
#pragma once

#include "report/tables.h"

enum api_table_id {
    API_TABLE_CALLS,
    API_TABLE_DEVICE,
    API_TABLE_TRAFFIC,
    API_TABLE_FAILURES,
    API_TABLE_UNRELEASED, /* by the function that created them */
    API_TABLE_WAITS,
    API_TABLE_MEMORY, /* the high-water mark of each process */
    API_TABLE_COUNT
};

/* The share and the last three are of the bytes in the table of traffic, and otherwise of time. */
struct api_row {
    struct tally tally;
    const char *table, *interface;
    const char *result; /* of a failure */
    double errors, bytes;
    double share, average, min, max;
};

struct api_table {
    const char *name;
    VEC(struct api_row) rows; /* the largest first */
    struct api_row total;     /* a call that another made does not add its time again */
    int64_t hosts, processes, threads, devices;
};

struct api_tables {
    struct api_table all[API_TABLE_COUNT];
    int64_t lost_calls;
};

extern const struct field api_row_columns[], api_table_fields[];

/* The rows' text belongs to the profile, which also gives the joules and takes the notes. */
void api_tables_build(struct api_tables *tables, struct recording *recording,
                      const struct profile_options *options, struct profile *profile);
void api_tables_free(struct api_tables *tables);
