/* A row is the recorded one plus its change, so the rows add up to the predicted total. */
#include "report/at_clock/predicted_rows.h"

#include <math.h>

#include "report/tree/tree_row.h"
#include "report/views/kernel.h"

#define LONGER_HOST_ROW "[host, for the extra time]"

#define ROW(member) FIELD(struct predicted_row, member)
/* clang-format off */
const struct field predicted_columns[] = {
    TALLY_COLUMNS, ROW(seconds_low), ROW(seconds_high), ROW(joules_low), ROW(joules_high),
    ENUM_FIELD(struct predicted_row, basis, basis_labels), ROW(extrapolated),
    COLUMN(struct predicted_row, mean_sm_mhz, "clock", UNIT_MHZ), ROW(usual_seconds),
    ROW(usual_joules), ENUM_FIELD(struct predicted_row, kind, kind_labels), ROW(depth), ROW(path),
    {0}};
/* clang-format on */

/* The recorded interval may be NaN. */
static struct predicted_row row_of(struct tally recorded, double low_j, double high_j,
                                   enum row_kind kind, const struct change *asked,
                                   const struct change *usual)
{
    struct bounded seconds = change_seconds(asked), joules = change_joules(asked);
    double predicted_j = recorded.joules + joules.value;
    double scale = recorded.joules > 0 ? predicted_j / recorded.joules : 1;
    double below_j = hypot(scale * fmax(recorded.joules - low_j, 0), joules.value - joules.low);
    double above_j = hypot(scale * fmax(high_j - recorded.joules, 0), joules.high - joules.value);
    double lowest_s = recorded.seconds + seconds.low, lowest_j = predicted_j - below_j;
    return (struct predicted_row){
        {recorded.name, recorded.calls, recorded.seconds + seconds.value, predicted_j},
        lowest_s < 0 ? fmin(recorded.seconds + seconds.value, 0) : lowest_s,
        recorded.seconds + seconds.high,
        lowest_j < 0 ? fmin(predicted_j, 0) : lowest_j,
        predicted_j + above_j,
        BASIS_MODEL,
        change_is_extrapolated(asked),
        round(asked->megacycles / asked->launch_s),
        recorded.seconds + usual->seconds[VARIANT_LIKELY],
        recorded.joules + usual->joules[VARIANT_LIKELY],
        kind,
        .path = recorded.name};
}

static void add_host_row(predicted_row_vec *rows, struct row_source source)
{
    struct change asked = prediction_host_change(source.prediction, source.asked);
    struct change usual = prediction_host_change(source.prediction, source.usual);
    if (asked.joules[VARIANT_LIKELY] != 0 || usual.joules[VARIANT_LIKELY] != 0)
        VEC_PUSH(rows, row_of((struct tally){LONGER_HOST_ROW, NAN, NAN, 0}, NAN, NAN, KIND_HOST,
                              &asked, &usual));
}

/* `idle_j` is that of all idle rows, which share the gaps' change. */
static struct change kernel_change(const struct prediction *prediction,
                                   const struct scenario *scenario, const struct kernel_row *row,
                                   double idle_j)
{
    struct change change = {0};
    uint32_t kernel = intern_find_string(&prediction->inputs.kernel_names, row->symbol);
    if (kind_is_work(row->kind) && kernel < scenario->kernels.count)
        return scenario->kernels.items[kernel];
    if (row_is_untraced(row->tally.name, row->kind))
        return prediction_untraced_change(prediction, scenario, row->tally);
    if (row_is_scaled_idle(row->tally.name, row->kind) && idle_j > 0) {
        change_add(&change, &scenario->gaps, row->tally.joules / idle_j);
        change_add(&change, &scenario->idle_power, row->tally.joules / idle_j);
    }
    return change;
}

predicted_row_vec predicted_kernel_rows(struct row_source source)
{
    const kernel_row_vec *recorded = kernel_rows(source.prediction->profile);
    predicted_row_vec rows = {0};
    double idle_j = 0;
    VEC_EACH (row, recorded)
        idle_j += row_is_scaled_idle(row->tally.name, row->kind) ? row->tally.joules : 0;
    VEC_EACH (row, recorded) {
        struct change asked = kernel_change(source.prediction, source.asked, row, idle_j);
        struct change usual = kernel_change(source.prediction, source.usual, row, idle_j);
        if (!kind_is_of_tool(row->kind))
            VEC_PUSH(&rows, row_of(row->tally, row->joules_low, row->joules_high, row->kind, &asked,
                                   &usual));
    }
    add_host_row(&rows, source);
    return rows;
}

/* The model has its own tree of regions, whose nodes are matched to the rows by their paths. */
static void add_launch_changes(const struct prediction *prediction, const struct scenario *scenario,
                               struct change *changes)
{
    const tree_row_vec *rows = region_rows(prediction->profile);
    const struct region_tree *regions = &prediction->scaling->regions;
    struct intern paths = {0};
    VEC(size_t) row_of_path = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const struct tree_row *row = &rows->items[i];
        if (row->launches > 0 && (kind_is_region(row->kind) || row->kind == KIND_OUTSIDE) &&
            intern_string(&paths, row->kind == KIND_OUTSIDE ? "" : row->path) == row_of_path.count)
            VEC_PUSH(&row_of_path, i);
    }
    struct change *sums =
        copy_array(scenario->regions.items, scenario->regions.count, sizeof *sums);
    for (size_t node = scenario->regions.count; node-- > 0;) {
        uint32_t parent = node ? regions->tree.nodes.items[node].key.parent : TREE_ROOT;
        if (parent != TREE_ROOT)
            change_add(&sums[parent], &sums[node], 1);
        char *path = region_tree_path(regions, (uint32_t)node);
        uint32_t found = intern_find_string(&paths, path);
        if (found < row_of_path.count)
            change_add(&changes[row_of_path.items[found]], &sums[node], 1);
        free(path);
    }
    free(sums);
    intern_free(&paths);
    VEC_FREE(&row_of_path);
}

/* By row. The caller frees them. */
static struct change *region_changes(const struct prediction *prediction,
                                     const struct scenario *scenario)
{
    const tree_row_vec *rows = region_rows(prediction->profile);
    struct change *changes = new_array(rows->count, sizeof *changes);
    add_launch_changes(prediction, scenario, changes);
    double waiting_j = 0;
    VEC_EACH (row, rows)
        waiting_j += row->depth == 0 ? fmax(row->waiting_joules, 0) : 0;
    for (size_t i = 0; i < rows->count; i++) {
        const struct tree_row *row = &rows->items[i];
        if (row_is_untraced(row->tally.name, row->kind))
            changes[i] = prediction_untraced_change(prediction, scenario, row->tally);
        else if (row->waiting_joules > 0)
            change_add(&changes[i], &scenario->idle_power, row->waiting_joules / waiting_j);
    }
    return changes;
}

predicted_row_vec predicted_region_rows(struct row_source source)
{
    const tree_row_vec *recorded = region_rows(source.prediction->profile);
    struct change *asked = region_changes(source.prediction, source.asked);
    struct change *usual = region_changes(source.prediction, source.usual);
    predicted_row_vec rows = {0};
    for (size_t i = 0; i < recorded->count; i++) {
        const struct tree_row *row = &recorded->items[i];
        if (kind_is_of_tool(row->kind))
            continue;
        /* A region's time on the host has the holds of --replay, and may not wait for the GPU. */
        struct tally tally = row->tally;
        if (!isnan(row->launch_seconds))
            tally.seconds = row->launch_seconds + fmax(row->waiting_seconds, 0);
        VEC_PUSH(&rows,
                 row_of(tally, row->joules_low, row->joules_high, row->kind, &asked[i], &usual[i]));
        VEC_LAST(&rows)->depth = row->depth;
        VEC_LAST(&rows)->path = row->path;
    }
    add_host_row(&rows, source);
    free(asked);
    free(usual);
    return rows;
}

struct predicted_row predicted_total_row(struct row_source source)
{
    struct change asked = prediction_total_change(source.prediction, source.asked);
    struct change usual = prediction_total_change(source.prediction, source.usual);
    struct tally recorded = prediction_recorded_total(source.prediction);
    struct predicted_row row = row_of(recorded, NAN, NAN, KIND_NODE, &asked, &usual);
    struct bounded delay_s = prediction_delay_s(source.prediction, source.asked);
    row.tally.seconds = recorded.seconds + delay_s.value;
    row.seconds_low = recorded.seconds + delay_s.low;
    row.seconds_high = recorded.seconds + delay_s.high;
    row.usual_seconds = recorded.seconds + source.usual->delay_s.value;
    return row;
}
