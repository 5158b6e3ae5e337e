#include "report/tree/bottom_up.h"

#include <math.h>

#define SUM(member) FIELD(struct tree_row, member)

static const struct field sum_fields[] = {
    SUM(tally.joules),   SUM(waiting_joules),  SUM(cpu_joules),  SUM(launches),
    SUM(launch_seconds), SUM(waiting_seconds), SUM(cpu_seconds), {0}};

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

struct inversion {
    struct profile *profile;
    const tree_row_vec *rows;
    size_t *parents;
    struct tree tree;
    tree_row_vec inverted; /* by node */
};

static struct tree_row *inverted_row(struct inversion *inversion, struct node_key key,
                                     uint32_t node)
{
    if (node == inversion->inverted.count) {
        struct tree_row row = tree_row_blank(key.name, key.kind);
        row.depth = inversion->inverted.items[key.parent].depth + (key.parent != TREE_ROOT);
        row.file = key.file ? key.file : "";
        row.line = key.line ? (double)key.line : NAN;
        VEC_PUSH(&inversion->inverted, row);
    }
    return &inversion->inverted.items[node];
}

/* Once the tree is full, it gains roots but no further callers. */
static void add_with_callers(struct inversion *inversion, size_t index, struct tree_row *own)
{
    struct node_key key = {.parent = TREE_ROOT};
    for (size_t at = index; at != SIZE_MAX; at = inversion->parents[at]) {
        const struct tree_row *row = &inversion->rows->items[at];
        key.name = profile_text(inversion->profile, "%s", row->tally.name);
        key.kind = row->kind;
        if (at != index && !tree_admits(&inversion->tree, key))
            return;
        uint32_t node = tree_node(&inversion->tree, key);
        fields_add(sum_fields, inverted_row(inversion, key, node), own, 1);
        /* A caller is shown with the line at which it makes the call. */
        key = (struct node_key){
            .file = profile_text(inversion->profile, "%s", row->file),
            .line = row->line > 0 && row->line < UINT32_MAX ? (uint32_t)row->line : 0,
            .parent = node};
    }
}

/* Adds the largest rows first, since the tree may fill up. */
static void add_roots(struct inversion *inversion)
{
    const tree_row_vec *rows = inversion->rows;
    struct tree_row *own = copy_array(rows->items, rows->count, sizeof *own);
    size_t *order = new_array(rows->count, sizeof *order);
    for (size_t i = 0; i < rows->count; i++)
        if (inversion->parents[i] != SIZE_MAX)
            fields_add(sum_fields, &own[inversion->parents[i]], &rows->items[i], -1);
    for (size_t i = 0; i < rows->count; i++) {
        own[i].tally.joules = own[i].self_joules;
        order[i] = i;
    }
    qsort_r(order, rows->count, sizeof *order, compare_own, own);
    for (size_t i = 0; i < rows->count; i++)
        if (spent_itself(&own[order[i]]))
            add_with_callers(inversion, order[i], &own[order[i]]);
    free(order);
    free(own);
}

void tree_invert(struct profile *profile, tree_row_vec *rows)
{
    struct inversion inversion = {profile, rows, parents_of(rows)};
    VEC_EXTEND(&inversion.tree.nodes, TREE_ROOT + 1);
    VEC_PUSH(&inversion.inverted, tree_row_blank("", KIND_OUTSIDE));
    add_roots(&inversion);
    VEC_EACH (row, &inversion.inverted) {
        row->tally.calls = row->launches;
        row->tally.seconds = row->launch_seconds;
        row->self_joules = row->depth && !isnan(row->tally.joules) ? 0 : row->tally.joules;
    }

    uint32_t *order = tree_rows_order(&inversion.tree, inversion.inverted.items);
    rows->count = 0;
    for (size_t i = 0; i + 1 < inversion.inverted.count; i++)
        VEC_PUSH(rows, inversion.inverted.items[order[i]]);
    tree_rows_set_paths(profile, rows);
    free(order);
    free(inversion.parents);
    VEC_FREE(&inversion.inverted);
    tree_free(&inversion.tree);
}
