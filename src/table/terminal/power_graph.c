#include "table/terminal/power_graph.h"

#include <math.h>

#include "base/memory.h"
#include "base/units.h"

static double top_of_scale(const struct power_graph *graph)
{
    double highest_w = 1;
    for (int i = 0; i < graph->width; i++)
        highest_w = fmax(highest_w, graph->watts[i]);
    double notch_w = pow(10, floor(log10(highest_w))) / 2;
    return (floor(highest_w / notch_w) + 1) * notch_w;
}

void power_graph_print_axis(const struct screen *screen, const struct power_graph *graph, int level)
{
    struct formatted mark = {""};
    if (level == graph->height - 1 || level == 0)
        mark = format_si(level == graph->height - 1 ? top_of_scale(graph) : 0, "W");
    screen_set_style(screen, "2");
    fprintf(screen->out, "%7s %s", mark.text, screen->has_blocks ? "│" : "|");
    screen_set_style(screen, "0");
}

const char *power_graph_bar(const struct screen *screen, double eighths)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[] = {" ", "_", "_", ".", ".", ":", ":", "#", "#"};
    return (screen->has_blocks ? blocks : plain)[eighths > 0 ? (int)fmin(eighths, 8) : 0];
}

void power_graph_print_bars(const struct screen *screen, const struct power_graph *graph, int level)
{
    double top_w = top_of_scale(graph);
    bool was_faint = false;
    screen_set_style(screen, graph->style);
    for (int i = 0; i < graph->width; i++) {
        bool faint = i < graph->faint_before || i >= graph->width - graph->faint_after;
        if (faint != was_faint)
            screen_set_style(screen, faint ? "2" : "22");
        was_faint = faint;
        double watts = graph->watts[i];
        double eighths =
            isnan(watts) ? 0 : fmax(round(8 * graph->height * watts / top_w), 1) - 8 * level;
        fputs(power_graph_bar(screen, eighths), screen->out);
    }
}
