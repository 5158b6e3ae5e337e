#include "top/keys.h"

#include "base/text.h"
#include "top/terminal.h"

#define STEPS_IN_WHOLE_RUN 10

/* The lengths of window that + and - step through. */
static const int64_t window_lengths_s[] = {1, 2, 5, 10, 30, 60, 120, 300, 900, 3600};

static void select_key(struct top_view *view, const char *key)
{
    char *copy = key ? copy_string(key) : NULL;
    free(view->selected_key);
    view->selected_key = copy;
}

/* Where a key of movement leads from `at`, among the places up to `last`. */
static size_t moved(size_t at, int key, size_t page, size_t last)
{
    size_t distance = key == KEY_PAGE_UP || key == KEY_PAGE_DOWN ? page : 1;
    if (key == KEY_HOME || key == KEY_END)
        return key == KEY_HOME ? 0 : last;
    if (key == KEY_UP || key == KEY_PAGE_UP)
        return at - MIN(at, distance);
    return MIN(at + distance, last);
}

static bool is_movement(int key)
{
    return key == KEY_UP || key == KEY_DOWN || key == KEY_PAGE_UP || key == KEY_PAGE_DOWN ||
           key == KEY_HOME || key == KEY_END;
}

static void move_cursor(struct top_view *view, const struct listing *listing, int key)
{
    if (!listing->rows.count)
        return;
    view->cursor = moved(view->cursor, key, view->page_lines, listing->rows.count - 1);
    select_key(view, view->cursor ? listing->rows.items[view->cursor]->key : NULL);
}

static void start_list(struct top_view *view, const char *selected_key)
{
    select_key(view, selected_key);
    view->filter[0] = '\0';
    view->cursor = view->first_shown = 0;
    view->only_kernels = false;
}

static void choose_tab(struct top_view *view, int tab)
{
    view->tab = (enum tab)((tab + TAB_COUNT) % TAB_COUNT);
    view->query.with_requests = tab_needs_requests(view->tab);
    view->query.with_jobs = view->tab == TAB_JOBS;
    view_cut_path(view, 0);
    start_list(view, NULL);
}

static void open_row(struct top_view *view, const struct listing *listing)
{
    const struct top_row *row = listing->rows.count ? listing->rows.items[view->cursor] : NULL;
    if (!row || !row->parts)
        return;
    VEC_PUSH(&view->path, (struct path_step){copy_string(row->key), copy_string(row->tally.name)});
    start_list(view, NULL);
}

static void go_back(struct top_view *view, const struct listing *listing)
{
    if (*view->filter) {
        view->filter[0] = '\0';
    } else if (view->path.count) {
        start_list(view, listing->opened ? listing->opened->key : VEC_LAST(&view->path)->key);
        view_cut_path(view, view->path.count - 1);
    }
}

static void choose_sort(struct top_view *view, const struct listing *listing, int direction)
{
    int column = (int)listing->sort;
    do
        column = (column + direction + COLUMN_COUNT) % COLUMN_COUNT;
    while (column != (int)listing->sort &&
           !(top_columns[column].sorts && listing->has_column[column]));
    view->sort = (enum column)column;
    view->reversed = false;
    select_key(view, NULL);
}

static void edit_filter(struct top_view *view, int key)
{
    size_t length = strlen(view->filter);
    if (key == KEY_ENTER || key == KEY_ESCAPE) {
        view->editing_filter = false;
        length = key == KEY_ESCAPE ? 0 : length;
    } else if (key == KEY_BACKSPACE) {
        while (length && utf8_is_continuation(view->filter[--length])) {
        }
    } else if (key >= ' ' && key <= UINT8_MAX && length + 1 < sizeof view->filter) {
        view->filter[length++] = (char)key;
    }
    view->filter[length] = '\0';
}

static void change_length(struct top_view *view, const struct run_status *status, bool longer)
{
    int64_t now_ns = view->query.last_ns ? view->query.last_ns : status->length_ns;
    int64_t chosen_ns = longer ? 0 : view->query.last_ns;
    for (size_t i = 0; i < COUNT_OF(window_lengths_s); i++) {
        int64_t length_ns = window_lengths_s[i] * NS_PER_S;
        if (longer ? length_ns > now_ns && !chosen_ns && view->query.last_ns : length_ns < now_ns)
            chosen_ns = length_ns;
    }
    view->query.last_ns = chosen_ns;
}

static void toggle_whole_run(struct top_view *view)
{
    if (view->query.last_ns || view->query.pin_ns) {
        view->other_window = view->query;
        view->query.last_ns = view->query.pin_ns = 0;
    } else {
        view->query.last_ns =
            view->other_window.last_ns ? view->other_window.last_ns : DEFAULT_WINDOW_NS;
        view->query.pin_ns = view->other_window.pin_ns;
    }
}

/* Moves by half a window, from where the last key left it. At the end, it follows again. */
static void move_window(struct top_view *view, const struct snapshot *snapshot,
                        const struct run_status *status, int key)
{
    struct query *query = &view->query;
    int64_t step_ns = query->last_ns
                          ? query->last_ns / 2
                          : (status->length_ns - status->kept_from_ns) / STEPS_IN_WHOLE_RUN;
    int64_t until_ns = query->pin_ns ? query->pin_ns - status->begin_ns : snapshot->window.until_ns;
    int64_t earliest_ns = status->kept_from_ns + MAX(query->last_ns, step_ns);
    until_ns = MIN(until_ns, status->length_ns);
    if (key == KEY_RIGHT)
        until_ns = query->pin_ns ? until_ns + step_ns : status->length_ns;
    else
        until_ns = key == 'b' ? earliest_ns : MAX(until_ns - step_ns, earliest_ns);
    query->pin_ns = until_ns < status->length_ns ? status->begin_ns + until_ns : 0;
}

static void apply_to_window(struct top_view *view, int key, const struct snapshot *snapshot,
                            const struct run_status *status)
{
    if (key == '+' || key == '=' || key == '-')
        change_length(view, status, key != '-');
    else if (key == 'w')
        toggle_whole_run(view);
    else if (key == 'e')
        view->query.pin_ns = 0;
    else if (key == ' ' && snapshot && (status->state == RUN_RUNNING || view->query.pin_ns))
        view->query.pin_ns =
            view->query.pin_ns ? 0 : snapshot->begin_ns + snapshot->window.until_ns;
    else if ((key == KEY_LEFT || key == KEY_RIGHT || key == 'b') && snapshot)
        move_window(view, snapshot, status, key);
}

static void apply_to_list(struct top_view *view, int key, const struct listing *listing)
{
    if (is_movement(key)) {
        move_cursor(view, listing, key);
    } else if (key >= '1' && key < '1' + TAB_COUNT) {
        choose_tab(view, key - '1');
    } else if (key == KEY_TAB || key == KEY_BACK_TAB) {
        choose_tab(view, (int)view->tab + (key == KEY_TAB ? 1 : -1));
    } else if (key == KEY_ENTER) {
        open_row(view, listing);
    } else if (key == KEY_ESCAPE || key == KEY_BACKSPACE) {
        go_back(view, listing);
    } else if (key == 's' || key == 'S') {
        choose_sort(view, listing, key == 's' ? 1 : -1);
    } else if (key == 'r' || key == 'a') {
        view->reversed ^= key == 'r';
        view->only_kernels ^= key == 'a';
        select_key(view, NULL);
    } else if (key == '/') {
        view->editing_filter = true;
    }
}

/* The keys of vi and less, and those that stand for arrows without UTF-8. */
static int usual_key(int key)
{
    static const char aliases[] = "jkgG<>h";
    static const int keys[] = {KEY_DOWN, KEY_UP, KEY_HOME, KEY_END, KEY_LEFT, KEY_RIGHT, '?'};
    const char *alias = key > 0 && key < KEY_BACKSPACE ? strchr(aliases, key) : NULL;
    return alias ? keys[alias - aliases] : key;
}

bool keys_apply(struct top_view *view, int key, const struct snapshot *snapshot,
                const struct run_status *status)
{
    if (view->editing_filter && !is_movement(key)) {
        edit_filter(view, key);
        return true;
    }
    key = usual_key(key);
    if (key == 'q')
        return false;
    if (view->page != PAGE_TABLE) {
        if (is_movement(key))
            view->page_offset = moved(view->page_offset, key, view->page_lines, INT32_MAX);
        else
            view->page = PAGE_TABLE;
    } else if (key == '?' || key == 'n') {
        view->page = key == '?' ? PAGE_HELP : PAGE_NOTES;
        view->page_offset = 0;
    } else {
        struct listing listing = listing_make(view, snapshot);
        view_place_cursor(view, &listing);
        apply_to_list(view, key, &listing);
        listing_free(&listing);
        apply_to_window(view, key, snapshot, status);
    }
    return true;
}
