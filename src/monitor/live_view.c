#include "monitor/live_view.h"

#include <math.h>

#include "monitor/processes/live_processes.h"
#include "monitor/tokens/figures.h"
#include "power/sensor_role.h"
#include "table/terminal/power_graph.h"

#define FIGURES_WIDTH 46 /* of a sensor's line, before its model or sparkline */
#define MAX_GRAPH_HEIGHT 6
#define SPARE_LINES 3 /* the title, the total and the cursor's line */
#define WORK_LINES 2

/* The sensor's latest power, with the newest bar on the right. The caller frees `watts`. */
static struct power_graph graph_of(const struct monitor_state *state,
                                   const struct sensor_state *entry, int width, int height)
{
    double *watts = new_array((size_t)MAX(width, 0), sizeof *watts);
    for (int i = 0; i < width; i++)
        watts[i] = state_past_w(state, entry, width - 1 - i);
    return (struct power_graph){watts, width, height,
                                sensor_is_gpu(&entry->sensor->info) ? "32" : "36"};
}

static const char *or_dash(const char *text)
{
    return *text ? text : "-";
}

static void print_figures(struct screen *screen, const char *name, double watts, double celsius,
                          double joules)
{
    char temperature[16] = "";
    if (!isnan(celsius))
        snprintf(temperature, sizeof temperature, "%.0f C", celsius);
    screen_print_cut(screen,
                     new_string("%-16.16s %8s %6s %9s    ", name,
                                or_dash(format_si(watts, "W").text), temperature,
                                or_dash(format_si(joules, "J").text)),
                     screen->width);
}

static void print_sensor(struct screen *screen, const struct monitor_state *state,
                         const struct sensor_state *entry, int graph_height)
{
    const struct sensor_stats *stats = entry->stats;
    bool counted = stats->role == SENSOR_COUNTED;
    screen_set_style(screen, counted ? "1" : "0");
    print_figures(screen, stats->info.label, state_recent_w(state, entry),
                  state_value(state, entry, CHANNEL_TEMP_C), entry->joules);
    screen_set_style(screen, "0");
    int width = screen->width - (graph_height ? GRAPH_AXIS_WIDTH : FIGURES_WIDTH);
    struct power_graph graph = graph_of(state, entry, width, MAX(graph_height, 1));
    if (!graph_height)
        power_graph_print_bars(screen, &graph, 0);
    else
        screen_print_cut(screen,
                         new_string("%s%s", stats->throttled.last.value ? "THROTTLED  " : "",
                                    counted ? stats->info.model : sensor_role_text(stats).text),
                         screen->width - FIGURES_WIDTH);
    screen_end_line(screen);

    for (int level = graph_height - 1; level >= 0; level--) {
        power_graph_print_axis(screen, &graph, level);
        power_graph_print_bars(screen, &graph, level);
        screen_end_line(screen);
    }
    free(graph.watts);
}

static void print_title(struct screen *screen, const struct monitor_state *state)
{
    screen_print_cut(screen,
                     new_string("%s   %s   every %s, %s missed   Ctrl-C ends", state->host,
                                format_seconds(ns_to_s(state->now_ns - state->origin_ns)).text,
                                format_seconds(ns_to_s(state->interval_ns)).text,
                                format_count((uint64_t)(state->deadlines - state->rows)).text),
                     screen->width);
    screen_end_line(screen);
}

static void print_work(struct screen *screen, const struct work_ledger *ledger)
{
    struct work_figures figures = work_figures_of(ledger);
    char *counts = new_string("%s so far:", figures.server);
    if (!isnan(figures.input_tokens))
        string_append(&counts, " %.0f input and", figures.input_tokens);
    if (isnan(figures.output_tokens))
        string_append(&counts, " no count of tokens");
    else
        string_append(&counts, " %.0f output tokens", figures.output_tokens);
    if (!isnan(figures.idle_share))
        string_append(&counts, ", %.0f%% of the energy idle", 100 * figures.idle_share);
    screen_print_cut(screen, counts, screen->width);
    screen_end_line(screen);
    screen_print_cut(
        screen,
        ledger->up
            ? new_string("all energy over the tokens: %s per output token, or %s per input token",
                         or_dash(format_si(figures.total.per_output_token, "J").text),
                         or_dash(format_si(figures.total.per_input_token, "J").text))
            : copy_string(ledger->problem.message),
        screen->width);
    screen_end_line(screen);
}

void live_view_print(struct live_view *live, const struct monitor_state *state, FILE *out)
{
    struct screen screen = screen_of(out);
    if (live->lines)
        fprintf(out, "\r\033[%dA", live->lines);
    int count = (int)state->sensors.count;
    int room = MAX(screen.height - SPARE_LINES - (state->work ? WORK_LINES : 0), 1);
    share_rows processes = process_rows(state);
    int process_lines = live_processes_height(&processes, (room - count) / 2);
    room -= process_lines;
    int shown = count <= room ? count : room - 1;
    int graph_height =
        screen.width > 2 * GRAPH_AXIS_WIDTH ? CLAMP(room / count - 1, 0, MAX_GRAPH_HEIGHT) : 0;
    print_title(&screen, state);
    for (int i = 0; i < shown; i++)
        print_sensor(&screen, state, &state->sensors.items[i], graph_height);
    if (shown < count) {
        screen_print_cut(&screen, new_string("and %d more: choose with --sensors", count - shown),
                         screen.width);
        screen_end_line(&screen);
    }
    double watts, joules;
    state_totals(state, &watts, &joules);
    screen_set_style(&screen, "1");
    print_figures(&screen, "total", watts, NAN, joules);
    screen_end_line(&screen);
    live_processes_print(&screen, &processes, process_lines);
    VEC_FREE(&processes);
    if (state->work)
        print_work(&screen, state->work);
    fputs(CLEAR_BELOW, out);
    live->lines = screen.lines;
}
