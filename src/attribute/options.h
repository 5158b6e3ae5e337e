/* What to analyse of a recording, and how. Zeroed options ask for all of it. */
#pragma once

#include "base/clock.h"
#include "base/hardware/measured_launch.h"
#include "base/progress.h"
#include "resolve/host_info.h"

struct analysis_options {
    struct time_range range;
    int64_t deadline_ns;  /* a monotonic time at which to give up; 0 for none */
    const char *each;     /* the region whose instances are wanted, in place of the trees */
    bool without_symbols; /* and so without call paths and lines */
    bool only_python;     /* in call paths */
    bool region_kernels;  /* also the table of report/tree/region_kernels.h */
    bool only_totals;     /* stop at EXTENT_TOTALS */
    struct calibration calibration; /* replaces the recording's own, if it names a model */
    measured_launch_vec borrowed;   /* likewise, if it is not empty */
    /* To test the model of other clocks: it is fitted without the launches in this band. */
    double left_out_from_mhz, left_out_until_mhz;
    /* A running recording's figures may come from its cache, and be added to it; see live/. */
    bool uses_live_cache;
    bool without_recent_requests; /* with that cache: the caller analyses all requests itself */
    struct histories *histories;  /* optional: what earlier fits of the same sensors found */
    struct progress progress;
    /* Optional: gets each reading that was fitted, with its time from the start of the run. */
    void (*on_fitted)(void *context, const char *sensor, double t_s, double measured_w,
                      double fitted_w);
    void *context;
};

static inline bool deadline_has_passed(const struct analysis_options *options)
{
    return options->deadline_ns && clock_now_ns() > options->deadline_ns;
}

/* How far the analysis got before its deadline. */
enum analysis_extent {
    EXTENT_NOTHING,
    EXTENT_TOTALS, /* the energy of the run and of each sensor */
    EXTENT_WHOLE,
};
