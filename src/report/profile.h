/* A recording's results: the run, its tables and its diagnostics. Unknown numbers are NaN. */
#pragma once

#include "attribute/options.h"
#include "base/diagnostics/diagnostics.h"
#include "report/serving/serving.h"
#include "table/common_columns.h"

struct run_row {
    const char *command;
    double seconds, joules;
    double dither_percent; /* the budget, or 0 */
    bool imported;
    bool replay;             /* --replay was given */
    double held_seconds;     /* by --replay, of the process that it held the longest; or 0 */
    double self_check_ratio; /* the energy that known powers predict, over that measured */
    double self_check_sd;    /* of that ratio, from the stated uncertainties */
    /* How the program ended: see checks/program_end.h. The texts are empty if that is unknown. */
    double exit_status;
    const char *signal, *ending;
    bool running; /* a recorder still runs */
};

struct profile {
    enum analysis_extent extent;
    struct run_row run;
    struct serving serving;
    struct diagnostics notes;
    bool provisional;     /* it lacks symbols or requests, so it must not be cached */
    bool uses_live_cache; /* see attribute/live/ */
    struct tariff tariff; /* see cost/run_cost.h */

    struct analysis *analysis;         /* kept only for a table whose rows are made on demand */
    struct request_analysis *requests; /* likewise; NULL in a cached profile */
    struct stored_table *tables;
    struct intern strings; /* these two own the rows' text */
    json_t *cached;
};

struct row_maker {
    void *source; /* which the profile then owns */
    size_t row_count;
    const void *(*make_row)(const void *source, size_t index);
    void (*free_source)(void *source);
};

/* The labels of enum row_kind and of enum basis, for ENUM_FIELD. */
extern const char *const kind_labels[], *const basis_labels[];

struct profile *profile_create(void);
void profile_free(struct profile *profile);

/* The VEC that holds the rows of that type. It is empty at first, and its address never changes. */
void *profile_rows(const struct profile *profile, const struct table_type *type);
struct table profile_table(const struct profile *profile, const struct table_type *type);

/* Gives the profile a table whose rows are made on demand; see struct table. */
void profile_add_made_table(struct profile *profile, const struct table_type *type,
                            struct row_maker maker);

/* Each returns text that lives as long as the profile. The second frees its argument. */
PRINTF_LIKE(2) const char *profile_text(struct profile *profile, const char *format, ...);
const char *profile_keep(struct profile *profile, char *text);

/* The run's fields. Tables and notes are added to it with json_add_table(). */
json_t *profile_run_to_json(const struct profile *profile);
void json_add_table(json_t *json, struct table table);
/* Makes a profile from the JSON's run and notes, and takes ownership of the JSON. */
struct profile *profile_from_json(json_t *json);
/* Reads a table from the JSON that was passed to profile_from_json(). */
void profile_read_table(struct profile *profile, const struct table_type *type);

static inline bool profile_is_complete(const struct profile *profile)
{
    return diagnostics_say_complete(&profile->notes);
}
