#include "live/run_counters.h"

#include <math.h>

#include "monitor/prometheus/text_format.h"
#include "report/serving/request_rows.h"
#include "report/tree/tree_row.h"
#include "report/views/process.h"
#include "report/views/region/region.h"

#define MAX_VALUES 6
#define MAX_LABELS 4
#define LABEL_WIDTH 200
#define OTHERS "[others]"

enum family {
    FAMILY_RUN,
    FAMILY_REGION,
    FAMILY_WORK,
    FAMILY_TENANT,
    FAMILY_PROCESS,
    FAMILY_COUNT
};

/* clang-format off */
static const struct {
    const char *labels[MAX_LABELS];
    struct {
        const char *name, *help;
    } metrics[MAX_VALUES];
} families[FAMILY_COUNT] = {
    [FAMILY_RUN] = {{NULL}, {
        {"run_joules_total", "Measured energy of all counted sensors."},
        {"run_seconds_total", "The time of the run that all these counters cover."}}},
    [FAMILY_REGION] = {{"region"}, {
        {"region_joules_total", "Energy of a region, with the regions inside it."},
        {"region_self_joules_total", "Energy of a region alone. These add up to the run's."},
        {"region_margin_joules_total", "The wider side of the 95% interval of its energy."},
        {"region_calls_total", "Instances of a region."},
        {"region_seconds_total", "Time of a region's instances on the host."}}},
    [FAMILY_WORK] = {{"region", "unit"}, {
        {"region_work_total", "Work that a region declared."}}},
    [FAMILY_TENANT] = {{"tenant"}, {
        {"tenant_joules_total", "Energy of a tenant's requests, by a model, without idle energy."},
        {"tenant_margin_joules_total", "The wider side of the 95% interval of that energy."},
        {"tenant_input_tokens_total", "Input tokens of a tenant's requests."},
        {"tenant_output_tokens_total", "Output tokens of a tenant's requests."}}},
    [FAMILY_PROCESS] = {{"process", "pid", "rank", "host"}, {
        {"traced_process_joules_total", "Energy of a process's launches. These add up to the run's."},
        {"traced_process_launches_total", "Kernels, copies and memsets of a process."},
        {"traced_process_busy_seconds_total", "Time of a process's launches on the devices."}}},
};
/* clang-format on */

struct time_series {
    char *labels;              /* as they are printed */
    double values[MAX_VALUES]; /* NaN until one is known */
    double grew_s;             /* the run's time then */
};

typedef VEC(struct time_series) series_list;

struct run_counters {
    series_list families[FAMILY_COUNT];
    double seconds;
};

struct run_counters *run_counters_create(void)
{
    return new_array(1, sizeof(struct run_counters));
}

void run_counters_free(struct run_counters *counters)
{
    for (size_t family = 0; family < FAMILY_COUNT; family++) {
        VEC_EACH (series, &counters->families[family])
            free(series->labels);
        VEC_FREE(&counters->families[family]);
    }
    free(counters);
}

/* A new string. Labels without a value are left out. */
static char *format_labels(enum family family, const char *const *values)
{
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return copy_string("");
    const char *lead = "{";
    for (size_t i = 0; i < MAX_LABELS && families[family].labels[i]; i++) {
        if (!values[i] || !*values[i])
            continue;
        char *value = copy_string(values[i]);
        text_truncate(value, LABEL_WIDTH, LABEL_WIDTH / 2);
        text_format_label(out, lead, families[family].labels[i], value);
        free(value);
        lead = ",";
    }
    fputs(*lead == ',' ? "}" : "", out);
    fclose(out);
    return text;
}

/* Returns NULL if the series is new, and there is no room for it. */
static struct time_series *find(struct run_counters *counters, enum family family,
                                const char *const *values, size_t max_series)
{
    series_list *list = &counters->families[family];
    char *labels = format_labels(family, values);
    VEC_EACH (series, list)
        if (text_equal(series->labels, labels)) {
            free(labels);
            return series;
        }
    if (list->count >= max_series) {
        free(labels);
        return NULL;
    }
    VEC_PUSH(list, (struct time_series){labels, {NAN, NAN, NAN, NAN, NAN, NAN}, counters->seconds});
    return VEC_LAST(list);
}

static struct time_series *others_of(struct run_counters *counters, enum family family)
{
    return find(counters, family, (const char *[MAX_LABELS]){OTHERS}, SIZE_MAX);
}

static void add(const struct run_counters *counters, struct time_series *series,
                const double *values)
{
    for (size_t i = 0; i < MAX_VALUES; i++) {
        if (!isfinite(values[i]))
            continue;
        series->values[i] = fmax(series->values[i], 0) + fmax(values[i], 0);
        series->grew_s = values[i] > 0 ? counters->seconds : series->grew_s;
    }
}

static void add_row(struct run_counters *counters, enum family family, const char *const *labels,
                    const double *values)
{
    struct time_series *series = find(counters, family, labels, MAX_SERIES);
    add(counters, series ? series : others_of(counters, family), values);
}

static double margin_j(double joules, double low_j, double high_j)
{
    return fmax(high_j - joules, joules - low_j);
}

/* Regions without a series may lie inside each other, so only their own energy adds up. */
static void add_regions(struct run_counters *counters, const struct profile *profile)
{
    VEC_EACH (row, region_rows(profile)) {
        struct tally tally = row->tally;
        if (!(tally.joules > 0) && !(tally.seconds > 0))
            continue;
        /* The rows in brackets come last, and are few. */
        struct time_series *series =
            find(counters, FAMILY_REGION, (const char *[MAX_LABELS]){row->path},
                 isnan(tally.calls) ? SIZE_MAX : MAX_SERIES);
        if (series)
            add(counters, series,
                (double[MAX_VALUES]){tally.joules, row->self_joules,
                                     margin_j(tally.joules, row->joules_low, row->joules_high),
                                     tally.calls, tally.seconds});
        else
            add(counters, others_of(counters, FAMILY_REGION),
                (double[MAX_VALUES]){row->self_joules, row->self_joules, NAN, tally.calls, NAN});
    }
    /* Work in different units has no sum. */
    VEC_EACH (row, work_rows(profile)) {
        const char *labels[MAX_LABELS] = {row->tally.name, row->unit};
        struct time_series *series = find(counters, FAMILY_WORK, labels, MAX_SERIES);
        labels[0] = OTHERS;
        series = series ? series : find(counters, FAMILY_WORK, labels, 2 * (size_t)MAX_SERIES);
        if (series)
            add(counters, series, (double[MAX_VALUES]){row->work});
    }
}

static void add_tenants(struct run_counters *counters, const struct profile *profile)
{
    struct table tenants = profile_table(profile, &tenant_table);
    for (size_t i = 0; i < tenants.row_count; i++) {
        const struct request_row *row = table_row(&tenants, i);
        if (request_row_is_served(row))
            add_row(
                counters, FAMILY_TENANT, (const char *[MAX_LABELS]){row->tally.name},
                (double[MAX_VALUES]){row->tally.joules,
                                     margin_j(row->tally.joules, row->joules_low, row->joules_high),
                                     row->input_tokens, row->output_tokens});
    }
}

static void add_processes(struct run_counters *counters, const struct profile *profile)
{
    VEC_EACH (row, process_rows(profile)) {
        struct tally tally = row->job.tally;
        if (!(tally.joules > 0) && !(tally.calls > 0))
            continue;
        char *pid = isnan(row->pid) ? NULL : new_string("%.0f", row->pid);
        char *rank = isnan(row->rank) ? NULL : new_string("%.0f", row->rank);
        add_row(counters, FAMILY_PROCESS, (const char *[]){tally.name, pid, rank, row->host},
                (double[MAX_VALUES]){tally.joules, tally.calls, pid ? tally.seconds : NAN});
        free(pid);
        free(rank);
    }
}

static void drop_idle(series_list *list, double now_s)
{
    size_t kept = 0;
    VEC_EACH (series, list) {
        if (now_s - series->grew_s <= MAX_SERIES_IDLE_S)
            list->items[kept++] = *series;
        else
            free(series->labels);
    }
    list->count = kept;
}

void run_counters_add(struct run_counters *counters, const struct profile *profile)
{
    counters->seconds += profile->run.seconds;
    add_row(counters, FAMILY_RUN, (const char *[MAX_LABELS]){NULL},
            (double[MAX_VALUES]){profile->run.joules, profile->run.seconds});
    for (size_t family = 0; family < FAMILY_COUNT; family++)
        drop_idle(&counters->families[family], counters->seconds);
    add_regions(counters, profile);
    add_tenants(counters, profile);
    add_processes(counters, profile);
}

void run_counters_print(const struct run_counters *counters, FILE *out)
{
    for (size_t family = 0; family < FAMILY_COUNT; family++)
        for (size_t i = 0; i < MAX_VALUES && families[family].metrics[i].name; i++) {
            const char *name = families[family].metrics[i].name;
            text_format_help(out, name, families[family].metrics[i].help);
            VEC_EACH (series, &counters->families[family])
                if (!isnan(series->values[i]))
                    fprintf(out, "ergtrace_%s%s %.12g\n", name, series->labels, series->values[i]);
        }
}
