#include "top/figures/snapshot.h"

#include <math.h>

#define NO_REQUESTS "no requests in this window; they come from `record --llm` and ergtrace.serve"

const struct tab_info top_tabs[TAB_COUNT] = {
    [TAB_KERNELS] = {"kernel", "kernels", TOPIC_KERNELS, "no kernels or readings in this window"},
    [TAB_REGIONS] = {"region", "regions", TOPIC_REGIONS,
                     "no regions in this window; they come from NVTX, Kokkos and ergtrace.region"},
    [TAB_WORK] = {"work", "work", TOPIC_REGIONS,
                  "no work was declared in this window; call ergtrace.work inside a region"},
    [TAB_REQUESTS] = {"request", "requests", TOPIC_REQUESTS, NO_REQUESTS},
    [TAB_TENANTS] = {"tenant", "tenants", TOPIC_REQUESTS, NO_REQUESTS},
    [TAB_PROCESSES] = {"process", "processes", TOPIC_JOB,
                       "no traced process; `ergtrace monitor` estimates untraced ones"},
    [TAB_JOBS] = {"job", "jobs", TOPIC_JOB, "no job ran in this window"},
};

struct snapshot *snapshot_create(void)
{
    struct snapshot *snapshot = new_array(1, sizeof *snapshot);
    for (enum tab tab = 0; tab < TAB_COUNT; tab++)
        snapshot_add_list(snapshot, top_tabs[tab == TAB_WORK ? TAB_REGIONS : tab].name);
    return snapshot;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    VEC_EACH (list, &snapshot->lists)
        VEC_FREE(&list->rows);
    VEC_FREE(&snapshot->lists);
    VEC_FREE(&snapshot->sensors);
    diagnostics_free(&snapshot->notes);
    intern_free(&snapshot->strings);
    free(snapshot);
}

const char *snapshot_text(struct snapshot *snapshot, const char *text)
{
    return intern_key(&snapshot->strings, intern_string(&snapshot->strings, text));
}

uint32_t snapshot_add_list(struct snapshot *snapshot, const char *heading)
{
    VEC_PUSH(&snapshot->lists, (struct row_list){.heading = heading});
    return (uint32_t)snapshot->lists.count - 1;
}

double snapshot_trend_figure(const struct snapshot *snapshot, const struct row_list *list,
                             const struct top_row *row)
{
    return list == &snapshot->lists.items[TAB_WORK] ? row->joules_per_unit
                                                    : row->tally.joules / snapshot->seconds;
}

/* The same list in two snapshots. */
struct list_pair {
    uint32_t now, earlier;
};

typedef VEC(struct list_pair) list_pair_vec;

/* Adds the lists below this one to `pending`. */
static void continue_list(struct snapshot *snapshot, const struct snapshot *earlier,
                          struct list_pair pair, list_pair_vec *pending)
{
    const struct row_list *old_list = &earlier->lists.items[pair.earlier];
    struct intern keys = {0};
    VEC(const struct top_row *) by_key = {0};
    VEC_EACH (row, &old_list->rows)
        if (intern_string(&keys, row->key) == by_key.count)
            VEC_PUSH(&by_key, row);
    size_t shift = snapshot->begin_ns + snapshot->window.until_ns >
                   earlier->begin_ns + earlier->window.until_ns;
    VEC_EACH (row, &snapshot->lists.items[pair.now].rows) {
        uint32_t index = intern_find_string(&keys, row->key);
        if (index >= by_key.count)
            continue;
        const struct top_row *old = by_key.items[index];
        memcpy(row->trend, old->trend + shift, (TREND_LENGTH - shift) * sizeof *row->trend);
        if (shift)
            row->trend[TREND_LENGTH - 1] = (float)snapshot_trend_figure(earlier, old_list, old);
        /* The rows of work lead to the lists of regions, which are visited from their own tab. */
        if (row->parts && old->parts && pair.now != TAB_WORK)
            VEC_PUSH(pending, (struct list_pair){row->parts, old->parts});
        if (row->kernels && old->kernels && pair.now != TAB_WORK)
            VEC_PUSH(pending, (struct list_pair){row->kernels, old->kernels});
    }
    VEC_FREE(&by_key);
    intern_free(&keys);
}

void snapshot_continue_trends(struct snapshot *snapshot, const struct snapshot *earlier)
{
    list_pair_vec pending = {0};
    for (uint32_t tab = 0; tab < TAB_COUNT; tab++)
        VEC_PUSH(&pending, (struct list_pair){tab, tab});
    while (pending.count)
        continue_list(snapshot, earlier, pending.items[--pending.count], &pending);
    VEC_FREE(&pending);
}

struct top_row top_row_blank(const char *name)
{
    struct top_row row = {{name, NAN, NAN, NAN}, .key = name};
    row.joules_low = row.joules_high = row.busy_watts = NAN;
    row.dynamic_joules = row.dynamic_margin_j = NAN;
    row.work = row.joules_per_unit = row.unit_margin_j = NAN;
    row.latency_s = row.time_to_first_token_s = NAN;
    row.owner = row.basis = row.group = row.group_text = row.kind = row.unit = row.remark = "";
    for (size_t i = 0; i < TREND_LENGTH; i++)
        row.trend[i] = NAN;
    return row;
}
