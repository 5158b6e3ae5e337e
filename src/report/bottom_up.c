/* Turns a tree over: first what spent energy itself, and below each its callers. */
#include <math.h>

#include "report/rows.h"
#include "report/tree_rows.h"

#define AMOUNTS(row)                                                                               \
    {                                                                                              \
        &(row)->tally.joules, &(row)->waiting_joules, &(row)->cpu_joules, &(row)->launches,        \
            &(row)->launch_seconds, &(row)->waiting_seconds, &(row)->cpu_seconds                   \
    }

/* Unknown stays unknown only as long as nothing known is added. */
static void add_amounts(struct tree_row *sum, struct tree_row *part, double sign)
{
    double *sums[] = AMOUNTS(sum), *parts[] = AMOUNTS(part);
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (!isnan(*parts[i]))
            *sums[i] = (isnan(*sums[i]) ? 0 : *sums[i]) + sign * *parts[i];
}

static size_t *parents_of(const tree_row_vec *rows)
{
    size_t *parents = new_array(rows->count, sizeof *parents);
    for (size_t i = 0; i < rows->count; i++) {
        size_t parent = i ? i - 1 : SIZE_MAX;
        while (parent != SIZE_MAX && rows->items[parent].depth >= rows->items[i].depth)
            parent = parents[parent];
        parents[i] = parent;
    }
    return parents;
}

static bool spent_itself(const struct tree_row *own)
{
    const double rounding_s = 1e-9;
    return own->self_joules > 0 || own->launches > 0 || own->cpu_seconds > rounding_s;
}

static int compare_own(const void *left, const void *right, void *own)
{
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    const struct tree_row *rows = own;
    int larger = tally_compare(&rows[a], &rows[b]);
    return larger ? larger : COMPARE(a, b);
}

struct turning {
    struct profile *profile;
    const tree_row_vec *rows;
    size_t *parents;
    struct tree tree;
    tree_row_vec turned; /* by node */
};

static struct tree_row *turned_row(struct turning *turning, struct node_key key, uint32_t node)
{
    if (node == turning->turned.count) {
        struct tree_row row = tree_row_blank(key.name, key.kind);
        row.depth = turning->turned.items[key.parent].depth + (key.parent != TREE_ROOT);
        row.file = key.file ? key.file : "";
        row.line = key.line ? (double)key.line : NAN;
        VEC_PUSH(&turning->turned, row);
    }
    return &turning->turned.items[node];
}

/* Once the tree is full, it gains spenders but no further callers. */
static void add_with_callers(struct turning *turning, size_t index, struct tree_row *own)
{
    struct node_key key = {.parent = TREE_ROOT};
    for (size_t at = index; at != SIZE_MAX; at = turning->parents[at]) {
        const struct tree_row *row = &turning->rows->items[at];
        key.name = profile_text(turning->profile, "%s", row->tally.name);
        key.kind = profile_text(turning->profile, "%s", row->kind);
        if (at != index && !tree_admits(&turning->tree, key))
            return;
        uint32_t node = tree_node(&turning->tree, key);
        add_amounts(turned_row(turning, key, node), own, 1);
        /* A caller is shown with the line at which it makes the call. */
        key = (struct node_key){
            .file = profile_text(turning->profile, "%s", row->file),
            .line = row->line > 0 && row->line < UINT32_MAX ? (uint32_t)row->line : 0,
            .parent = node};
    }
}

/* The largest go first, while there is room. */
static void add_spenders(struct turning *turning)
{
    const tree_row_vec *rows = turning->rows;
    struct tree_row *own = copy_array(rows->items, rows->count, sizeof *own);
    size_t *order = new_array(rows->count, sizeof *order);
    for (size_t i = 0; i < rows->count; i++)
        if (turning->parents[i] != SIZE_MAX)
            add_amounts(&own[turning->parents[i]], &rows->items[i], -1);
    for (size_t i = 0; i < rows->count; i++) {
        own[i].tally.joules = own[i].self_joules;
        order[i] = i;
    }
    qsort_r(order, rows->count, sizeof *order, compare_own, own);
    for (size_t i = 0; i < rows->count; i++)
        if (spent_itself(&own[order[i]]))
            add_with_callers(turning, order[i], &own[order[i]]);
    free(order);
    free(own);
}

void profile_turn_over(struct profile *profile, tree_row_vec *rows)
{
    struct turning turning = {profile, rows, parents_of(rows)};
    VEC_EXTEND(&turning.tree.nodes, TREE_ROOT + 1);
    VEC_PUSH(&turning.turned, tree_row_blank("", ""));
    add_spenders(&turning);
    VEC_EACH (row, &turning.turned) {
        row->tally.calls = row->launches;
        row->tally.seconds = row->launch_seconds;
        row->self_joules = row->depth && !isnan(row->tally.joules) ? 0 : row->tally.joules;
    }

    uint32_t *order = tree_rows_order(&turning.tree, turning.turned.items);
    rows->count = 0;
    for (size_t i = 0; i + 1 < turning.turned.count; i++)
        VEC_PUSH(rows, turning.turned.items[order[i]]);
    tree_rows_trace_paths(profile, rows);
    free(order);
    free(turning.parents);
    VEC_FREE(&turning.turned);
    tree_free(&turning.tree);
}
