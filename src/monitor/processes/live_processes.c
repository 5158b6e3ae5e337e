#include "monitor/processes/live_processes.h"

#include <math.h>

#include "base/units.h"

#define OTHER_LINES 2 /* the headings, and the line of what is left */
#define LINE_FORMAT "%-5.5s %7s %-12.12s %7s %8s %8s %8s  %s"

static int compare_watts(const void *a, const void *b)
{
    const struct share_row *first = a, *second = b;
    int order = COMPARE(fmax(second->watts, 0), fmax(first->watts, 0));
    return order ? order : COMPARE(first->pid, second->pid);
}

int live_processes_height(const share_rows *rows, int room)
{
    int running = 0;
    VEC_EACH (row, rows)
        running += row->running;
    return running && room > OTHER_LINES ? MIN(running + OTHER_LINES, room) : 0;
}

static void print_line(struct screen *screen, char *text)
{
    screen_print_cut(screen, text, screen->width);
    screen_end_line(screen);
}

static void print_process(struct screen *screen, const struct share_row *row)
{
    char pid[24], *workload = workload_title(&row->workload);
    SET_TEXT(pid, "%lld", (long long)row->pid);
    print_line(screen,
               new_string(LINE_FORMAT, row->sensor, pid, row->name, format_si(row->watts, "W").text,
                          isnan(row->joules) ? "unknown" : format_si(row->joules, "J").text,
                          format_si(row->low_joules, "J").text,
                          format_si(row->high_joules, "J").text, workload));
    free(workload);
}

void live_processes_print(struct screen *screen, share_rows *rows, int height)
{
    if (!height)
        return;
    screen_set_style(screen, "2");
    print_line(screen, new_string(LINE_FORMAT, "GPU", "pid", "process", "power", "estimate",
                                  "at least", "at most", "(above idle)"));
    VEC_SORT(rows, compare_watts);
    double idle_j = 0, unassigned_j = 0, others_j = 0;
    int shown = 0;
    VEC_EACH (row, rows)
        if (row->running && shown++ < height - OTHER_LINES)
            print_process(screen, row);
        else if (row->kind == SHARE_IDLE)
            idle_j += row->joules;
        else if (row->kind == SHARE_UNASSIGNED)
            unassigned_j += row->joules;
        else
            others_j += fmax(row->joules, 0);
    print_line(screen,
               new_string("idle %s, other processes %s, unassigned %s",
                          isnan(idle_j) ? "unknown" : format_si(idle_j, "J").text,
                          format_si(others_j, "J").text, format_si(unassigned_j, "J").text));
}
