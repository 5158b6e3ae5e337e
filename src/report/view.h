/* A view is one way to divide a recording's energy, such as by kernel or by host. Its tables and
 * their columns are all that CSV, JSON, the cache, SQL and the HTML page need to know of it. */
#pragma once

#include "attribute/analysis_sums.h"
#include "report/profile.h"
#include "table/text_table.h"

#define MAX_VIEW_TABLES 2

/* What the user asked of a view. */
struct view_request {
    struct recording *recording;
    struct time_range range;
    bool bottom_up;
    bool include_idle; /* in the joules of requests */
    const struct analysis_options *options;
    struct error *error; /* for a view that cannot be prepared */
    double at_clock_mhz; /* or 0 */
};

struct view {
    const char *name; /* as in --by */
    /* CSV has the first. JSON, the cache and SQL have any second one too. */
    const struct table_type *tables[MAX_VIEW_TABLES];
    const struct text_column *layout; /* of the first table, for the terminal and the page */
    unsigned topics;                  /* of the diagnostics that it shows */
    /* Adds the rows, which are then cached and exported. NULL if `prepare` adds them. */
    void (*build)(struct profile *profile, const struct analysis *analysis);

    /* The rest is optional. */
    const char *page_title; /* gives it a section on the HTML page, if it has several rows */
    bool needs_only_survey; /* so it is built even if the attribution ran out of time */
    bool is_tree;           /* it supports --bottom-up */
    bool is_unstored;       /* its rows are built, but neither cached nor exported */
    /* A column that is too large to cache, and the function that computes it again. */
    const char *uncached_column;
    void (*after_cache)(struct profile *profile);
    /* Runs only when the user asks for this view. */
    void (*prepare)(struct profile *profile, const struct view_request *request);
    /* Prints below the table. */
    void (*print_footer)(FILE *out, const struct profile *profile);
    /* Replaces the plain table and the footer, for a view that chooses or arranges its rows. */
    void (*print)(FILE *out, const struct profile *profile, size_t max_rows);
    /* Replaces the plain tables in a report's JSON. */
    void (*add_json)(json_t *json, const struct profile *profile);
};
