/* What a folder of results holds. Field names are the columns of its JSON, CSV and SQL. */
#pragma once

#include "base/intern.h"
#include "base/vec.h"
#include "bench/stats/measurement.h"
#include "table/table.h"

#define RESULTS_FILE "results.json"
#define IDLE_BENCHMARK "idle"

/* Every row but a device's begins with the name of its benchmark. */

struct bench_run {
    const char *benchmark, *command, *version;
    double started_unix_s, trial_s, rest_s, trim_percent;
    bool complete;
};

struct result {
    const char *benchmark, *name, *gpu, *metric, *unit;
    struct measurement measured;
};

struct bench_note {
    const char *benchmark, *text;
};

struct bench_plot {
    const char *benchmark, *title, *file;
};

struct bench_device {
    const char *label, *model, *id, *pci, *driver;
    double limit_watts;
};

struct results {
    const char *host;
    const char *gpu; /* the label of the measured GPU; `idle` may add others */
    VEC(struct bench_run) runs;
    VEC(struct result) rows;
    VEC(struct bench_note) notes;
    VEC(struct bench_plot) plots;
    VEC(struct bench_device) devices;

    struct intern strings; /* `strings` and `loaded` own the rows' text */
    json_t *loaded;
};

enum results_table {
    RESULTS_RUNS,
    RESULTS_ROWS,
    RESULTS_NOTES,
    RESULTS_PLOTS,
    RESULTS_DEVICES,
    RESULTS_TABLES
};

struct table results_table(const struct results *results, enum results_table id);
json_t *results_to_json(const struct results *results);
void results_print_json(FILE *out, const struct results *results);
/* `path` is a folder of results, or its JSON file. Free the results even if this fails. */
bool results_load(struct results *results, const char *path, struct error *error);
void results_free(struct results *results);

/* Text that lives as long as the results. */
PRINTF_LIKE(2) const char *results_text(struct results *results, const char *format, ...);
void results_forget(struct results *results, const char *benchmark);

/* The first row that matches all of `key`'s non-NULL strings, or NULL. */
const struct result *results_find(const struct results *results, struct result key);
/* Its value, or NaN. */
double results_value(const struct results *results, struct result key);
const struct bench_device *results_device(const struct results *results, const char *label);

/* "NVIDIA H200, limit 700 W, driver 580.1" */
char *device_describe(const struct bench_device *device);
