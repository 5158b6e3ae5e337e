#include <math.h>

#include "base/units.h"
#include "view/cells.h"
#include "view/view.h"

static void explain_response(FILE *out, const struct sensor_row *row)
{
    char clock[128] = "no converter clock was found";
    if (!isnan(row->converter_hz))
        snprintf(
            clock, sizeof clock,
            "converter at %.1f Hz with an aperture of %s, locked for %.0f%% of the kernels' time",
            row->converter_hz, format_seconds(row->aperture_s).text, 100 * row->locked_share);
    char *text = new_string(
        "%s: a reading every %s, %s response of %s, delay %s; %s; median miss of the fit %s",
        row->tally.name, format_seconds(row->period_s).text, row->response,
        format_seconds(row->smoothing_s).text, format_seconds(row->delay_s).text, clock,
        format_si(row->residual_watts, "W").text);
    fputc('\n', out);
    print_wrapped(out, "", text);
    free(text);
}

void print_sensor_rows(FILE *out, const struct profile *profile, size_t max_rows)
{
    (void)max_rows; /* the total needs them all */
    struct grid grid = {.alignments = "lrrrrrrrrrrrl"};
    grid_cells(&grid, "sensor", "readings", "time", "energy", "counter", "mean", "99%", "peak",
               "ramp", "clock", "hottest", "throttled", "not counted", NULL);
    VEC_EACH (row, &profile->sensors) {
        grid_cell(&grid, "%s", row->tally.name);
        add_amounts(&grid, &row->tally);
        grid_cells(&grid, format_si(row->counter_joules, "J").text, format_si(row->watts, "W").text,
                   format_si(row->p99_watts, "W").text, format_si(row->peak_watts, "W").text,
                   format_si(row->ramp_watts_per_s, "W/s").text, NULL);
        grid_number(&grid, row->mean_sm_mhz, 0, " MHz");
        grid_number(&grid, row->peak_temp_c, 0, " C");
        grid_cells(&grid, format_seconds(row->throttled_seconds).text,
                   row->counted ? "" : row->standing, NULL);
    }
    grid_print(&grid, out);
    VEC_EACH (row, &profile->sensors)
        if (*row->response)
            explain_response(out, row);
}
