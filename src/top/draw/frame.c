#include "top/draw/frame.h"

#include "top/draw/header.h"
#include "top/draw/rows.h"

/* The sizes of screen from which each part is shown. */
#define MIN_HEIGHT_FOR_GRAPH 18
#define MIN_WIDTH_FOR_GRAPH 30
#define MIN_HEIGHT_FOR_NOTES 12
#define MIN_HEIGHT_FOR_KEYS 8
#define MAX_GRAPH_HEIGHT 10
#define MAX_CRUMB_WIDTH 40

#define SPLIT_LEGEND "~ cannot be told from its neighbours, so its energy is split by time"

static const char *const help_lines[] = {
    "Keys",
    "  1 to 7, Tab         choose what is listed",
    "  Up Down PgUp PgDn   move the cursor; Home and End too",
    "  Enter               open a row that has a '+'",
    "  Backspace, Esc      go back",
    "  a                   in a region: all its kernels, at any depth",
    "  s, S                sort by the next column, or the previous one",
    "  r                   reverse the order",
    "  /                   show only the names that contain a text",
    "  + -                 make the window longer or shorter",
    "  w                   the whole run, and back",
    "  Left Right          move the window in time",
    "  b, e                go to the beginning, or follow the end",
    "  Space               pause, and go on",
    "  n                   all notes",
    "  q                   quit",
    "",
    "Columns, all of the window that the heavy line under the graph marks",
    "  energy, share       what the row spent, and its part of all energy",
    "  +-                  a 95% interval",
    "  ~                   inseparable from others, so split by time",
    "  watts               energy over the window's length; these add up",
    "  above idle          a job's energy, less that of an idle GPU",
    "  busy                the power while it ran",
    "  each                energy for each unit of work",
    "  trend               watts in the latest refreshes; under work, `each`",
    "  [name]              energy outside the program's launches",
};

static void pad_to(struct screen *screen, int lines)
{
    while (screen->lines < MIN(lines, screen->height))
        print_line(screen, NULL, "");
}

static void print_tabs(struct screen *screen, const struct top_view *view)
{
    int wanted = 0;
    for (enum tab tab = 0; tab < TAB_COUNT; tab++)
        wanted += (int)strlen(top_tabs[tab].title) + 4;
    struct line line = line_begin(screen);
    for (enum tab tab = 0; tab < TAB_COUNT; tab++) {
        if (tab == view->tab) {
            line_print(&line, STYLE_ACCENT, "[%d %s]", tab + 1, top_tabs[tab].title);
            continue;
        }
        line_print(&line, STYLE_FAINT, " %d ", tab + 1);
        if (wanted <= screen->width)
            line_print(&line, STYLE_PLAIN, "%s ", top_tabs[tab].title);
    }
    line_end(&line);
}

/* The rows that were opened, and the energy of the last. Its start gives way on a narrow screen. */
static void print_path(struct screen *screen, const struct snapshot *snapshot,
                       const struct top_view *view, const struct listing *listing)
{
    char *path = copy_string("in"), *figures = copy_string("");
    VEC_EACH (step, &view->path) {
        char *name = text_printable(step->name);
        text_truncate(name, MAX_CRUMB_WIDTH, MAX_CRUMB_WIDTH / 2);
        string_append(&path, "%s %s", step == view->path.items ? "" : " >", name);
        free(name);
    }
    static const enum column shown[] = {COLUMN_ENERGY, COLUMN_INTERVAL, COLUMN_SHARE};
    for (size_t i = 0; listing->opened && i < COUNT_OF(shown); i++)
        string_append(&figures, "%s%s", shown[i] == COLUMN_INTERVAL ? " " : "   ",
                      column_text(shown[i], snapshot, listing->opened).text);
    size_t room = (size_t)MAX(screen->width - (int)strlen(figures), MAX_CRUMB_WIDTH / 2);
    text_truncate(path, room, room - strlen("in ..."));
    struct line line = line_begin(screen);
    line_print(&line, STYLE_BOLD, "%s", path);
    if ((int)strlen(figures) <= line_room(&line))
        line_print(&line, STYLE_PLAIN, "%s", figures);
    line_end(&line);
    free(path);
    free(figures);
}

static const char *why_empty(const struct snapshot *snapshot, const struct top_view *view,
                             const struct listing *listing)
{
    if (tab_needs_requests(view->tab) && !snapshot->has_requests)
        return "sharing the energy among the requests...";
    if (view->tab == TAB_JOBS && !snapshot->has_jobs)
        return "fitting the jobs...";
    if (!listing->list)
        return "it did not run in this window";
    if (listing->list->rows.count)
        return "no name contains that text";
    return listing->opened ? "it launched nothing in this window" : top_tabs[view->tab].if_empty;
}

static void print_wrapped_lines(struct screen *screen, const char *style, const char *lead,
                                const char *text, int max_lines)
{
    string_vec lines = {0};
    wrap_text(&lines, lead, text, screen->width);
    for (size_t i = 0; i < lines.count && (int)i < max_lines; i++)
        print_line(screen, style, lines.items[i]);
    string_vec_free(&lines);
}

static bool shows_split(const struct listing *listing, size_t count)
{
    for (size_t i = 0; i < MIN(listing->rows.count, count); i++)
        if (text_equal(listing->rows.items[i]->basis, "split"))
            return true;
    return false;
}

/* The wrapped lines of the notes that matter, the worst first. Returns how many notes matter. */
static size_t wrap_notes(string_vec *lines, const struct snapshot *snapshot, unsigned topics,
                         int width)
{
    bool *shown = new_array(snapshot->notes.all.count, sizeof *shown);
    size_t count = diagnostics_select(&snapshot->notes, topics, shown);
    for (size_t i = 0; i < snapshot->notes.all.count; i++)
        if (shown[i]) {
            wrap_text(lines, "note: ", snapshot->notes.all.items[i].text, width);
            count++;
        }
    free(shown);
    return count;
}

/* Dots show where a note goes on. */
static void print_first_notes(struct screen *screen, const string_vec *lines, size_t count,
                              const char *style)
{
    for (size_t i = 0; i < count; i++) {
        bool is_cut = i + 1 == count && count < lines->count && *lines->items[count] == ' ';
        char *text = new_string("%s%s", lines->items[i], is_cut ? "..." : "");
        text_truncate(text, (size_t)screen->width, 0);
        print_line(screen, style, text);
        free(text);
    }
}

static void print_hint(struct line *line, const char *key, const char *what)
{
    if ((int)(strlen(key) + strlen(what)) + 1 > line_room(line))
        return;
    line_print(line, STYLE_ACCENT, "%s", key);
    line_print(line, STYLE_FAINT, " %s", what);
    line_move_to(line, line->used + 2);
}

static void print_keys(struct screen *screen, const struct top_view *view,
                       const struct listing *listing, const struct news *news, size_t notes)
{
    struct line line = line_begin(screen);
    if (view->editing_filter || *view->filter) {
        line_print(&line, STYLE_WARNING, "/%s%s  ", view->filter, view->editing_filter ? "_" : "");
        print_hint(&line, "Esc", "shows all");
    }
    if (view->editing_filter) {
        print_hint(&line, "Enter", "keeps the filter");
        line_end(&line);
        return;
    }
    struct formatted label;
    SET_TEXT(label.text, "%zu note%s", notes, notes == 1 ? "" : "s");
    print_hint(&line, "q", "quit");
    print_hint(&line, "?", "help");
    if (notes)
        print_hint(&line, "n", label.text);
    if (listing->rows.count && listing->rows.items[view->cursor]->parts)
        print_hint(&line, "Enter", "open");
    if (view->path.count && !*view->filter)
        print_hint(&line, "Esc", "back");
    if (listing->opened && listing->opened->kernels)
        print_hint(&line, "a", view->only_kernels ? "regions" : "all kernels");
    if (news->status.state == RUN_RUNNING)
        print_hint(&line, "Space", view->query.pin_ns ? "go on" : "pause");
    print_hint(&line, "s", "sort");
    print_hint(&line, "+ -", "window");
    print_hint(&line, screen->has_blocks ? "← →" : "< >", "time");
    print_hint(&line, "w", "whole run");
    print_hint(&line, "/", "filter");
    line_end(&line);
}

/* The cursor's place in the list, and its row's name in full. */
static void print_selected(struct screen *screen, const struct top_view *view,
                           const struct listing *listing)
{
    struct line line = line_begin(screen);
    if (listing->rows.count) {
        const struct top_row *row = listing->rows.items[view->cursor];
        line_print(&line, STYLE_FAINT, "%zu/%zu  ", view->cursor + 1, listing->rows.count);
        if (text_equal(row->basis, "split"))
            line_print(&line, STYLE_WARNING, "~ %s%ssplit by time  ", row->group_text,
                       *row->group_text ? ", " : "");
        else if (text_equal(row->basis, "model"))
            line_print(&line, STYLE_WARNING, "by a model  ");
        char *name = row_short_name(row, line_room(&line));
        line_print(&line, STYLE_FAINT, "%s", name);
        free(name);
    }
    line_end(&line);
}

static void scroll_to_cursor(struct top_view *view, size_t row_count, size_t room)
{
    view->page_lines = room;
    view->first_shown = MIN(view->first_shown, row_count > room ? row_count - room : 0);
    view->first_shown = MIN(view->first_shown, view->cursor);
    if (view->cursor >= view->first_shown + room)
        view->first_shown = view->cursor + 1 - room;
}

static void draw_table(struct screen *screen, const struct snapshot *snapshot,
                       struct top_view *view, const struct news *news)
{
    struct listing listing = listing_make(view, snapshot);
    view_place_cursor(view, &listing);
    string_vec notes = {0};
    bool has_problem = error_is_set(&news->status.problem);
    if (has_problem)
        wrap_text(&notes, "", news->status.problem.message, screen->width);
    size_t note_count =
        snapshot ? wrap_notes(&notes, snapshot, top_tabs[view->tab].topics, screen->width) : 0;
    bool has_details = screen->height >= MIN_HEIGHT_FOR_NOTES,
         has_keys = screen->height >= MIN_HEIGHT_FOR_KEYS;
    int note_lines = has_details ? MIN((int)notes.count, screen->height / 10) : 0;
    int bottom = screen->height - has_keys - note_lines - has_details;

    if (snapshot) {
        header_print_totals(screen, snapshot);
        if (screen->height >= MIN_HEIGHT_FOR_GRAPH && screen->width >= MIN_WIDTH_FOR_GRAPH)
            header_print_graph(screen, snapshot, MIN(screen->height / 5 + 1, MAX_GRAPH_HEIGHT));
        print_tabs(screen, view);
        if (view->path.count)
            print_path(screen, snapshot, view, &listing);
    }
    if (listing.rows.count) {
        size_t room = (size_t)MAX(bottom - screen->lines - 1, 1);
        scroll_to_cursor(view, listing.rows.count, room);
        rows_print(screen, snapshot, view, &listing,
                   (struct table_part){view->first_shown, room, view->cursor});
    } else if (snapshot) {
        print_wrapped_lines(screen, STYLE_PLAIN, "  ", why_empty(snapshot, view, &listing),
                            bottom - screen->lines);
    }
    pad_to(screen, bottom);
    if (has_details)
        print_selected(screen, view, &listing);
    print_first_notes(screen, &notes, (size_t)note_lines, has_problem ? STYLE_BAD : STYLE_WARNING);
    if (has_keys)
        print_keys(screen, view, &listing, news, note_count);
    string_vec_free(&notes);
    listing_free(&listing);
}

static void draw_page(struct screen *screen, const struct snapshot *snapshot, struct top_view *view)
{
    string_vec lines = {0};
    for (size_t i = 0; view->page == PAGE_HELP && i < COUNT_OF(help_lines); i++)
        VEC_PUSH(&lines, copy_string(help_lines[i]));
    if (view->page == PAGE_NOTES && snapshot)
        VEC_EACH (note, &snapshot->notes.all)
            wrap_text(&lines, "note: ", note->text, screen->width);
    if (!lines.count)
        VEC_PUSH(&lines, copy_string("this window has no notes"));
    size_t room = view->page_lines = (size_t)MAX(screen->height - screen->lines - 1, 1);
    view->page_offset = MIN(view->page_offset, lines.count > room ? lines.count - room : 0);
    for (size_t i = view->page_offset; i < MIN(lines.count, view->page_offset + room); i++)
        print_line(screen,
                   view->page == PAGE_HELP && *lines.items[i] != ' ' ? STYLE_BOLD : STYLE_PLAIN,
                   lines.items[i]);
    pad_to(screen, screen->height - 1);
    struct line line = line_begin(screen);
    print_hint(&line, "Esc", "back");
    if (view->page_offset + room < lines.count)
        print_hint(&line, "Down", "more");
    line_end(&line);
    string_vec_free(&lines);
}

void frame_draw(struct screen *screen, const struct snapshot *snapshot, struct top_view *view,
                const struct news *news)
{
    header_print_status(screen, snapshot, view->query, news);
    if (view->page == PAGE_TABLE)
        draw_table(screen, snapshot, view, news);
    else
        draw_page(screen, snapshot, view);
}

void frame_print_list(struct screen *screen, const struct snapshot *snapshot,
                      const struct top_view *view, size_t max_rows)
{
    struct listing listing = listing_make(view, snapshot);
    if (view->path.count)
        print_path(screen, snapshot, view, &listing);
    if (listing.rows.count)
        rows_print(screen, snapshot, view, &listing,
                   (struct table_part){0, max_rows, SIZE_MAX, .sums_the_rest = true});
    else
        print_wrapped_lines(screen, NULL, "", why_empty(snapshot, view, &listing), INT32_MAX);
    if (shows_split(&listing, max_rows))
        print_wrapped_lines(screen, NULL, "", SPLIT_LEGEND, INT32_MAX);
    listing_free(&listing);
}

void frame_print_notes(struct screen *screen, const struct snapshot *snapshot, unsigned topics)
{
    string_vec lines = {0};
    wrap_notes(&lines, snapshot, topics, screen->width);
    if (lines.count)
        print_line(screen, NULL, "");
    VEC_EACH (text, &lines)
        print_line(screen, NULL, *text);
    string_vec_free(&lines);
}
