#include "top/draw/rows.h"

#include <math.h>

#include "table/terminal/power_graph.h"

#define GUTTER 2
#define CURSOR_WIDTH 2
#define MAX_NAME_WIDTH 90
/* A column is left out if it would leave the names less room than goes with its rank. */
#define ESSENTIAL_RANK 2
#define MIN_NAME_WIDTH 10
#define IMPORTANT_RANK 7
#define FAIR_NAME_WIDTH 18
#define MAX_RANK 14
#define WANTED_NAME_WIDTH 40

struct layout {
    const struct snapshot *snapshot;
    const struct top_view *view;
    const struct listing *listing;
    int widths[COLUMN_COUNT]; /* 0 for a column that is left out */
    bool has_cursor;
};

static bool is_interval(enum column column)
{
    return column == COLUMN_INTERVAL || column == COLUMN_DYNAMIC_INTERVAL ||
           column == COLUMN_EACH_INTERVAL;
}

static int gutter_before(enum column column)
{
    return column == COLUMN_NAME ? 0 : is_interval(column) ? 1 : GUTTER;
}

static struct formatted heading_of(const struct screen *screen, const struct layout *layout,
                                   enum column column)
{
    const char *text = top_columns[column].heading, *mark = "";
    enum tab tab = layout->view->tab;
    if (column == COLUMN_NAME)
        text = layout->listing->list->heading;
    else if (column == COLUMN_OWNER && tab != TAB_PROCESSES)
        text = tab == TAB_REQUESTS ? "tenant" : tab == TAB_JOBS ? "command" : "job";
    else if (column == COLUMN_CALLS && tab_needs_requests(tab))
        text = tab == TAB_TENANTS && !layout->listing->opened ? "requests" : "steps";
    else if (column == COLUMN_EACH && tab_needs_requests(tab))
        text = "per token";
    else if (column == COLUMN_WORK && tab_needs_requests(tab))
        text = "tokens out";
    if (column == layout->listing->sort && !screen->plain) {
        bool falls = layout->view->reversed == (column == COLUMN_NAME);
        mark = screen->has_blocks ? (falls ? "▼" : "▲") : (falls ? "v" : "^");
    }
    struct formatted heading;
    SET_TEXT(heading.text, "%s%s", top_columns[column].left ? text : mark,
             top_columns[column].left ? mark : text);
    return heading;
}

static int rank_of(const struct layout *layout, enum column column)
{
    bool is_work = layout->listing->list == &layout->snapshot->lists.items[TAB_WORK];
    /* An energy never shows without its interval or its '~'. */
    enum column figure = is_interval(column) ? column - 1 : column;
    if (figure == layout->listing->sort && !(is_work && figure == COLUMN_ENERGY))
        return MIN(ESSENTIAL_RANK,
                   is_work ? top_columns[figure].work_rank : top_columns[figure].rank);
    return is_work ? top_columns[column].work_rank : top_columns[column].rank;
}

/* The widths that these rows need. */
static void measure(const struct screen *screen, const struct layout *layout,
                    const struct top_row *const *rows, size_t count, int *widths)
{
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (!layout->listing->has_column[column])
            continue;
        widths[column] = MAX(top_columns[column].min_width,
                             cells_of(screen, heading_of(screen, layout, column).text));
        for (size_t i = 0; i < count; i++) {
            char *name = column == COLUMN_NAME ? row_short_name(rows[i], MAX_NAME_WIDTH) : NULL;
            int cells =
                cells_of(screen, name ? name : column_text(column, layout->snapshot, rows[i]).text);
            widths[column] = MAX(widths[column], cells);
            free(name);
        }
    }
}

static void choose_columns(const struct screen *screen, struct layout *layout, const int *needed)
{
    int room = screen->width - (layout->has_cursor ? CURSOR_WIDTH : 0);
    for (int rank = 1; rank <= MAX_RANK; rank++) {
        int more = 0;
        for (enum column column = COLUMN_NAME + 1; column < COLUMN_COUNT; column++)
            if (needed[column] && rank_of(layout, column) == rank)
                more += gutter_before(column) + needed[column];
        int for_names = rank <= ESSENTIAL_RANK   ? MIN_NAME_WIDTH
                        : rank <= IMPORTANT_RANK ? FAIR_NAME_WIDTH
                                                 : WANTED_NAME_WIDTH;
        if (room - more < MIN(needed[COLUMN_NAME], for_names))
            continue;
        room -= more;
        for (enum column column = COLUMN_NAME + 1; column < COLUMN_COUNT; column++)
            if (rank_of(layout, column) == rank)
                layout->widths[column] = needed[column];
    }
    layout->widths[COLUMN_NAME] =
        MIN(room, MAX(needed[COLUMN_NAME], screen->plain ? 0 : WANTED_NAME_WIDTH));
}

/* A sparkline from 0 to the row's own highest value. */
static void print_trend(struct line *line, const struct layout *layout, const struct top_row *row)
{
    double values[TREND_LENGTH + 1], highest = 0;
    for (size_t i = 0; i <= TREND_LENGTH; i++) {
        values[i] = i < TREND_LENGTH
                        ? row->trend[i]
                        : snapshot_trend_figure(layout->snapshot, layout->listing->list, row);
        highest = fmax(highest, values[i]);
    }
    for (size_t i = 0; i <= TREND_LENGTH; i++)
        line_print(line, NULL, "%s",
                   power_graph_bar(line->screen,
                                   values[i] > 0 ? fmax(round(7 * values[i] / highest), 1) : 0));
}

static const char *style_of(const struct top_row *row, enum column column)
{
    if (column == COLUMN_TREND)
        return STYLE_POWER;
    if (column == COLUMN_REMARK || (is_interval(column) && text_equal(row->basis, "split")))
        return STYLE_WARNING;
    bool is_aside = !*row->basis && !*row->owner && strchr("[(", *row->tally.name);
    return is_interval(column) || is_aside ? STYLE_FAINT : STYLE_PLAIN;
}

static void print_row(struct screen *screen, const struct layout *layout, const struct top_row *row,
                      bool selected)
{
    struct line line = line_begin(screen);
    if (layout->has_cursor)
        line_print(&line, selected ? STYLE_SELECTED : STYLE_ACCENT, "%c%c", selected ? '>' : ' ',
                   row->parts ? '+' : ' ');
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        int width = layout->widths[column];
        if (width <= 0)
            continue;
        const char *style = selected ? STYLE_SELECTED : style_of(row, column);
        line_move_to(&line, line.used + gutter_before(column));
        if (column == COLUMN_TREND) {
            line_print(&line, style, "%s", "");
            print_trend(&line, layout, row);
            continue;
        }
        char *name = column == COLUMN_NAME ? row_short_name(row, width) : NULL;
        line_print_cell(&line, style, name ? name : column_text(column, layout->snapshot, row).text,
                        width, !top_columns[column].left);
        free(name);
    }
    if (selected && screen->colours)
        line_move_to(&line, screen->width);
    line_end(&line);
}

static void print_headings(struct screen *screen, const struct layout *layout)
{
    struct line line = line_begin(screen);
    line_move_to(&line, layout->has_cursor ? CURSOR_WIDTH : 0);
    for (enum column column = 0; column < COLUMN_COUNT; column++) {
        if (layout->widths[column] <= 0)
            continue;
        line_move_to(&line, line.used + gutter_before(column));
        line_print_cell(&line, column == layout->listing->sort ? STYLE_ACCENT : STYLE_BOLD,
                        heading_of(screen, layout, column).text, layout->widths[column],
                        !top_columns[column].left);
    }
    line_end(&line);
}

void rows_print(struct screen *screen, const struct snapshot *snapshot, const struct top_view *view,
                const struct listing *listing, struct table_part part)
{
    struct layout layout = {snapshot, view, listing, .has_cursor = part.cursor != SIZE_MAX};
    size_t end = part.first + MIN(part.count, listing->rows.count - part.first);
    VEC(const struct top_row *) rows = {0};
    for (size_t i = part.first; i < end; i++)
        VEC_PUSH(&rows, listing->rows.items[i]);
    struct formatted label;
    struct top_row rest;
    if (part.sums_the_rest && end < listing->rows.count) {
        rest = listing_sum_rest(listing, snapshot, end, &label);
        VEC_PUSH(&rows, &rest);
    }

    int needed[COLUMN_COUNT] = {0};
    measure(screen, &layout, rows.items, rows.count, needed);
    choose_columns(screen, &layout, needed);
    print_headings(screen, &layout);
    for (size_t i = 0; i < rows.count; i++)
        print_row(screen, &layout, rows.items[i], part.first + i == part.cursor);
    VEC_FREE(&rows);
}
