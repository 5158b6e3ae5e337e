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

void power_graph_print_bars(const struct screen *screen, const struct power_graph *graph, int level)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain[] = {" ", "_", "_", ".", ".", ":", ":", "#", "#"};
    double top_w = top_of_scale(graph);
    screen_set_style(screen, graph->dim_bars > 0 ? "2" : graph->style);
    for (int i = 0; i < graph->width; i++) {
        if (i && i == graph->dim_bars) {
            screen_set_style(screen, "0");
            screen_set_style(screen, graph->style);
        }
        double watts = graph->watts[i];
        double eighths =
            isnan(watts) ? 0 : fmax(round(8 * graph->height * watts / top_w), 1) - 8 * level;
        fputs((screen->has_blocks ? blocks : plain)[(int)CLAMP(eighths, 0, 8)], screen->out);
    }
}
