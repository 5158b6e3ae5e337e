#include "top/draw/header.h"

#include <math.h>

#include "base/units.h"
#include "table/terminal/power_graph.h"
#include "top/draw/columns.h"

#define STALE_S 10.0          /* older figures of a running recording are marked */
#define MIN_SERVING_SHARE 0.8 /* of the window; a figure from less of it says so */
#define MIN_COMMAND_WIDTH 12
#define MIN_GRAPH_WIDTH 40
#define MAX_SENSOR_NAME_WIDTH 20
#define WIDE_SCREEN 110 /* from which the sensors' clocks are shown */
#define PANEL_GAP 2

/* A position in the run. Unlike format_seconds(), it tells the seconds of a long run apart. */
static struct formatted format_position(int64_t t_ns)
{
    struct formatted out;
    long seconds = t_ns / NS_PER_S;
    if (seconds < 600)
        SET_TEXT(out.text, "%.1f s", ns_to_s(t_ns));
    else
        SET_TEXT(out.text, "%ld:%02ld:%02ld", seconds / 3600, seconds / 60 % 60, seconds % 60);
    return out;
}

struct phrase {
    const char *style;
    char text[64];
};

static struct phrase state_phrase(const struct run_status *status)
{
    static const char *const leads[] = {
        [RUN_RUNNING] = "running for", [RUN_ENDED] = "ended after", [RUN_KILLED] = "killed after"};
    if (error_is_set(&status->problem))
        return (struct phrase){STYLE_BAD, "cannot be shown"};
    if (status->state == RUN_WAITING)
        return (struct phrase){STYLE_WARNING, "waiting for readings"};
    struct phrase phrase = {status->state == RUN_RUNNING  ? STYLE_GOOD
                            : status->state == RUN_KILLED ? STYLE_BAD
                                                          : STYLE_BOLD};
    SET_TEXT(phrase.text, "%s %s", leads[status->state], format_position(status->length_ns).text);
    return phrase;
}

static struct phrase age_phrase(const struct snapshot *snapshot, const struct run_status *status)
{
    struct phrase phrase = {STYLE_PLAIN};
    if (!snapshot || isnan(snapshot->wall_until_s))
        return phrase;
    double age_s = fmax(ns_to_s(clock_read_ns(CLOCK_REALTIME)) - snapshot->wall_until_s, 0);
    if (age_s < 100)
        SET_TEXT(phrase.text, "figures %.0f s old", age_s);
    else if (age_s < 2 * 86400)
        SET_TEXT(phrase.text, "figures %.0f %s old", age_s / (age_s < 7200 ? 60 : 3600),
                 age_s < 7200 ? "min" : "h");
    else
        SET_TEXT(phrase.text, "figures %.0f days old", age_s / 86400);
    if (status->state == RUN_RUNNING && age_s > STALE_S)
        phrase.style = STYLE_WARNING;
    return phrase;
}

static struct phrase activity_phrase(struct query query, const struct news *news)
{
    struct phrase phrase = {STYLE_WARNING};
    if (news->is_behind && news->fraction_done > 0)
        SET_TEXT(phrase.text, "fitting %.0f%%", 100 * news->fraction_done);
    else if (news->is_behind)
        SET_TEXT(phrase.text, "fitting");
    else if (query.pin_ns && news->status.state == RUN_RUNNING)
        SET_TEXT(phrase.text, "PAUSED");
    return phrase;
}

/* A figure that is cut short could be misread, so it is left out. */
static void print_if_it_fits(struct line *line, const char *style, char *text)
{
    if (cells_of(line->screen, text) + (line->used ? 3 : 0) <= line_room(line))
        line_print(line, style, "%s%s", line->used ? "   " : "", text);
    free(text);
}

void header_print_status(struct screen *screen, const struct snapshot *snapshot, struct query query,
                         const struct news *news)
{
    const struct phrase phrases[] = {state_phrase(&news->status), activity_phrase(query, news),
                                     age_phrase(snapshot, &news->status)};
    int room = screen->width;
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        room -= *phrases[i].text ? (int)strlen(phrases[i].text) + 3 : 0;
    struct line line = line_begin(screen);
    if (room >= MIN_COMMAND_WIDTH) {
        char *command = text_printable(news->status.command);
        text_truncate(command, (size_t)room, (size_t)room / 2);
        line_print_cell(&line, STYLE_BOLD, command, MIN(cells_of(screen, command), room), false);
        free(command);
    }
    for (size_t i = 0; i < COUNT_OF(phrases); i++)
        if (*phrases[i].text)
            print_if_it_fits(&line, phrases[i].style, copy_string(phrases[i].text));
    line_end(&line);
}

static void print_energy_per_unit(struct line *line, const struct snapshot *snapshot)
{
    if (!isnan(snapshot->joules_per_output_token)) {
        char *text = new_string("%s per output token",
                                format_si(snapshot->joules_per_output_token, "J").text);
        if (snapshot->serving_seconds < MIN_SERVING_SHARE * snapshot->seconds)
            string_append(&text, " over %s", format_seconds(snapshot->serving_seconds).text);
        print_if_it_fits(line, STYLE_ACCENT, text);
        return;
    }
    VEC_EACH (row, &snapshot->lists.items[TAB_WORK].rows)
        if (!*row->remark && !isnan(row->joules_per_unit)) {
            print_if_it_fits(line, STYLE_ACCENT,
                             new_string("%s: %s %s each (%s)", row->tally.name,
                                        column_text(COLUMN_EACH, snapshot, row).text,
                                        column_text(COLUMN_EACH_INTERVAL, snapshot, row).text,
                                        row->unit));
            return;
        }
}

void header_print_totals(struct screen *screen, const struct snapshot *snapshot)
{
    struct line line = line_begin(screen);
    if (isfinite(snapshot->joules / snapshot->seconds)) {
        print_if_it_fits(&line, STYLE_GOOD,
                         copy_string(format_si(snapshot->joules / snapshot->seconds, "W").text));
        print_if_it_fits(&line, STYLE_BOLD,
                         new_string("%s in %s", format_si(snapshot->joules, "J").text,
                                    format_seconds(snapshot->seconds).text));
    } else {
        print_if_it_fits(&line, STYLE_WARNING, copy_string("no energy was measured"));
    }
    if (!snapshot->complete)
        print_if_it_fits(&line, STYLE_WARNING, copy_string("(incomplete)"));
    print_if_it_fits(&line, STYLE_PLAIN,
                     new_string("%s to %s", format_position(snapshot->window.from_ns).text,
                                format_position(snapshot->window.until_ns).text));
    print_energy_per_unit(&line, snapshot);
    line_end(&line);
}

/* The mean of the bins under each bar; NaN if none is known. */
static double *bars_of(const struct power_history *power, int width)
{
    double *watts = new_array((size_t)width, sizeof *watts);
    for (int bar = 0; bar < width; bar++) {
        int first = bar * POWER_BINS / width, end = MAX((bar + 1) * POWER_BINS / width, first + 1);
        double sum_w = 0, known = 0;
        for (int bin = first; bin < end; bin++) {
            sum_w += isnan(power->watts[bin]) ? 0 : power->watts[bin];
            known += !isnan(power->watts[bin]);
        }
        watts[bar] = known > 0 ? sum_w / known : NAN;
    }
    return watts;
}

/* A line for each sensor, as far as there is room. */
static string_vec sensor_panel(const struct screen *screen, const struct snapshot *snapshot,
                               size_t height)
{
    string_vec lines = {0};
    size_t count = snapshot->sensors.count, shown = count <= height ? count : height - 1;
    size_t name_width = 0;
    for (size_t i = 0; i < shown; i++)
        name_width = MAX(name_width, strlen(snapshot->sensors.items[i].name));
    name_width = MIN(name_width, MAX_SENSOR_NAME_WIDTH);
    for (size_t i = 0; i < shown; i++) {
        const struct sensor_line *sensor = &snapshot->sensors.items[i];
        char *name = text_printable(sensor->name);
        text_truncate(name, name_width, name_width / 2);
        char *text =
            new_string("%-*s %6s", (int)name_width, name, format_si(sensor->watts, "W").text);
        if (!isnan(sensor->celsius))
            string_append(&text, " %3.0f C", sensor->celsius);
        if (!isnan(sensor->sm_mhz) && screen->width >= WIDE_SCREEN)
            string_append(&text, "  %4.0f MHz", sensor->sm_mhz);
        if (sensor->throttled)
            string_append(&text, " throttled");
        VEC_PUSH(&lines, text);
        free(name);
    }
    if (shown < count)
        VEC_PUSH(&lines, new_string("and %zu more", count - shown));
    return lines;
}

static int bar_at(const struct power_history *power, int width, int64_t t_ns)
{
    double length_ns = fmax((double)(power->span.until_ns - power->span.from_ns), 1);
    return (int)CLAMP(round(width * (double)(t_ns - power->span.from_ns) / length_ns), 0, width);
}

/* The time of the graph's start, and a rule that is heavy under the window. */
static void print_time_axis(struct line *line, const struct snapshot *snapshot,
                            const struct power_graph *graph)
{
    bool has_blocks = line->screen->has_blocks;
    line_print_cell(line, STYLE_FAINT, format_position(snapshot->power.span.from_ns).text,
                    GRAPH_AXIS_WIDTH - 2, true);
    line_print(line, NULL, " %s", has_blocks ? "└" : "+");
    for (int i = 0; i < graph->width; i++) {
        bool outside = i < graph->faint_before || i >= graph->width - graph->faint_after;
        const char *style = i == graph->faint_before                 ? STYLE_ACCENT
                            : i == graph->width - graph->faint_after ? STYLE_FAINT
                                                                     : NULL;
        line_print(line, style, "%s", has_blocks ? (outside ? "─" : "━") : (outside ? "-" : "="));
    }
}

void header_print_graph(struct screen *screen, const struct snapshot *snapshot, int height)
{
    string_vec panel = sensor_panel(screen, snapshot, (size_t)height - 1);
    struct formatted end = format_position(snapshot->power.span.until_ns);
    int panel_width = (int)strlen(end.text);
    VEC_EACH (text, &panel)
        panel_width = MAX(panel_width, cells_of(screen, *text));
    int width = screen->width - GRAPH_AXIS_WIDTH;
    bool has_panel = width - panel_width - PANEL_GAP >= MIN_GRAPH_WIDTH;
    width -= has_panel ? panel_width + PANEL_GAP : 0;

    struct power_graph graph = {bars_of(&snapshot->power, width), width, height - 1, STYLE_POWER};
    graph.faint_before = MIN(bar_at(&snapshot->power, width, snapshot->window.from_ns), width - 1);
    graph.faint_after = width - MAX(bar_at(&snapshot->power, width, snapshot->window.until_ns),
                                    graph.faint_before + 1);
    for (int i = 0; i < height; i++) {
        struct line line = line_begin(screen);
        const char *beside = (size_t)i < panel.count ? panel.items[i] : "";
        if (i < graph.height) {
            power_graph_print_axis(screen, &graph, graph.height - 1 - i);
            power_graph_print_bars(screen, &graph, graph.height - 1 - i);
            line.used = GRAPH_AXIS_WIDTH + width;
        } else {
            print_time_axis(&line, snapshot, &graph);
        }
        if (has_panel && i < graph.height)
            line_print(&line, STYLE_PLAIN, "%*s%s", PANEL_GAP, "", beside);
        else if (has_panel)
            line_print(&line, STYLE_FAINT, " %s", end.text);
        line_end(&line);
    }
    free(graph.watts);
    string_vec_free(&panel);
}
