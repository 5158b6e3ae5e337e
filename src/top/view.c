#include "top/view.h"

#include <math.h>

struct order {
    const struct snapshot *snapshot;
    enum column column;
    int sign;
};

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct top_row *a = *(const struct top_row *const *)left,
                         *b = *(const struct top_row *const *)right;
    const struct order *order = context;
    double a_value = column_number(order->column, order->snapshot, a),
           b_value = column_number(order->column, order->snapshot, b);
    /* Unknown values come last in either direction. */
    if (!isnan(a_value) != !isnan(b_value))
        return isnan(a_value) ? 1 : -1;
    int first = order->column == COLUMN_NAME ? strverscmp(a->tally.name, b->tally.name)
                                             : COMPARE(b_value, a_value);
    int larger = first ? 0 : tally_compare(a, b);
    return first ? order->sign * first : larger ? larger : COMPARE(a, b);
}

static const struct top_row *find_step(const struct row_list *list, const struct path_step *step)
{
    VEC_EACH (row, &list->rows)
        if (row->parts &&
            (step->key ? text_equal(row->key, step->key) : text_equal(row->tally.name, step->name)))
            return row;
    return NULL;
}

static void follow_path(struct listing *listing, const struct top_view *view,
                        const struct snapshot *snapshot)
{
    listing->list = &snapshot->lists.items[view->tab];
    VEC_EACH (step, &view->path) {
        listing->opened = find_step(listing->list, step);
        listing->list = listing->opened ? &snapshot->lists.items[listing->opened->parts] : NULL;
        if (!listing->list)
            return;
    }
    if (view->only_kernels && listing->opened && listing->opened->kernels)
        listing->list = &snapshot->lists.items[listing->opened->kernels];
}

static void find_columns(struct listing *listing, const struct snapshot *snapshot)
{
    listing->has_column[COLUMN_NAME] = true;
    VEC_EACH (row, &listing->list->rows) {
        for (enum column column = 0; column < COLUMN_COUNT; column++)
            if (!listing->has_column[column])
                listing->has_column[column] = *column_text(column, snapshot, row).text;
        listing->has_column[COLUMN_TREND] |= !isnan(row->trend[TREND_LENGTH - 1]);
    }
}

struct listing listing_make(const struct top_view *view, const struct snapshot *snapshot)
{
    struct listing listing = {.sort = COLUMN_ENERGY};
    if (snapshot)
        follow_path(&listing, view, snapshot);
    if (!listing.list)
        return listing;
    find_columns(&listing, snapshot);
    listing.has_column[COLUMN_UNIT] &= !tab_needs_requests(view->tab); /* their headings have it */
    VEC_EACH (row, &listing.list->rows)
        if (strcasestr(row->tally.name, view->filter) || strcasestr(row->owner, view->filter))
            VEC_PUSH(&listing.rows, row);
    listing.sort = listing.has_column[view->sort] ? view->sort : COLUMN_ENERGY;
    if (listing.rows.count)
        qsort_r(listing.rows.items, listing.rows.count, sizeof(void *), compare_rows,
                &(struct order){snapshot, listing.sort, view->reversed ? -1 : 1});
    return listing;
}

void listing_free(struct listing *listing)
{
    VEC_FREE(&listing->rows);
}

struct top_row listing_sum_rest(const struct listing *listing, const struct snapshot *snapshot,
                                size_t first, struct formatted *label)
{
    SET_TEXT(label->text, "(%s more)", format_count(listing->rows.count - first).text);
    struct top_row rest = top_row_blank(label->text);
    bool adds_up = listing->list != &snapshot->lists.items[TAB_WORK];
    for (size_t i = first; adds_up && i < listing->rows.count; i++)
        tally_add(&rest.tally, &listing->rows.items[i]->tally);
    return rest;
}

void view_place_cursor(struct top_view *view, const struct listing *listing)
{
    size_t count = listing->rows.count;
    view->cursor = view->selected_key && count ? MIN(view->cursor, count - 1) : 0;
    if (!view->selected_key || !count ||
        text_equal(listing->rows.items[view->cursor]->key, view->selected_key))
        return;
    for (size_t i = 0; i < count; i++)
        if (text_equal(listing->rows.items[i]->key, view->selected_key)) {
            view->cursor = i;
            return;
        }
}

void view_cut_path(struct top_view *view, size_t depth)
{
    while (view->path.count > depth) {
        free(VEC_LAST(&view->path)->key);
        free(VEC_LAST(&view->path)->name);
        view->path.count--;
    }
}

void view_free(struct top_view *view)
{
    view_cut_path(view, 0);
    VEC_FREE(&view->path);
    free(view->selected_key);
}
