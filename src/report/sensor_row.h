#pragma once

#include <stdbool.h>

#include "report/tally.h"

#define TOTAL_ROW "[total]" /* ends the table of sensors */
#define UNUSED_STANDING "unused"

struct sensor_row {
    struct tally tally; /* `calls` counts readings */
    double watts, peak_watts, limit_watts;
    bool counted; /* in the total: the program used it, and no other counted sensor contains it */
    const char *host, *model, *id, *scope, *source;
    double period_s, gap_seconds, counter_joules;
    double mean_sm_mhz, peak_temp_c, throttled_seconds;
    /* What the fit found. */
    const char *response;
    double smoothing_s, delay_s, converter_hz, aperture_s, locked_share, residual_watts;

    double p99_watts, ramp_watts_per_s;
    const char *backend;
    const char *standing; /* "counted", or why not */
    bool part;            /* one of the GPUs, packages and memories that divide the total */
};

extern const struct field sensor_columns[];
