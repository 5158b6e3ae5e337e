/* The state of one benchmark's analysis, and the functions that add its results, notes, plots and
 * tables. */
#pragma once

#include "bench/analysis/loaded_recording.h"
#include "bench/protocol/trial_messages.h"
#include "bench/protocol/workload_plan.h"
#include "bench/results/chart.h"
#include "bench/results/results.h"

/* The --name and --work of one command of `bench run`. */
struct command_label {
    const char *name, *unit;
    double work; /* NaN if none was given */
};

struct bench_analysis {
    const struct plan *plan;
    double trim_share; /* cut off each end of a trial */
    const struct command_label *labels;
    struct journal journal;
    struct capture capture;
    const struct board *board; /* the one being analysed; an empty one if there is no sensor */
    double counter_period_s;   /* found beforehand, or NaN */

    struct results *results;
    const char *folder; /* for plots and tables; NULL if they are not kept */
    struct error *error;
};

/* Adds a result, unless its value is unknown. */
void bench_add_result(struct bench_analysis *analysis, const char *name, const char *metric,
                      const char *unit, struct measurement measured);
/* Looks up a result that was added for the current board. NaN if there is none. */
struct measurement bench_find_result(const struct bench_analysis *analysis, const char *name,
                                     const char *metric);
/* Adds a note, unless it is a duplicate. */
PRINTF_LIKE(2) void bench_add_note(struct bench_analysis *analysis, const char *format, ...);

/* They write BENCHMARK-NAME.svg and BENCHMARK-NAME.csv. The chart is freed. */
void bench_add_plot(struct bench_analysis *analysis, const char *name, struct chart *chart);
void bench_write_table(struct bench_analysis *analysis, const struct table *table);
/* Writes each board's readings as a table and a plot. The chart's bands are the spans that were
 * measured. */
void bench_write_readings(struct bench_analysis *analysis, struct chart *with_bands);

static inline struct span trial_span(const struct trial *trial)
{
    return (struct span){trial_from_ns(trial), trial_until_ns(trial)};
}

static inline double bench_time_s(const struct bench_analysis *analysis, int64_t t_ns)
{
    return ns_to_s(t_ns - analysis->capture.begin_ns);
}
