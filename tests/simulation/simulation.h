/* A simulated GPU and sensor, which write a recording and know the truth. They have effects that
 * the estimator does not model: power varies within and between launches, outlasts them, drifts,
 * and is smoothed by the board's capacitors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIMULATED_IDLE_W 125.0
#define MAX_SIMULATED_REGIONS 8
#define SIMULATED_SENSOR_ID "simulated"
#define SIMULATED_MODEL "Simulated GPU"

enum simulated_order {
    ORDER_BURSTS,
    ORDER_SHUFFLE,
    ORDER_LOOP,
    ORDER_SWEEP, /* one burst of each kernel in turn */
    ORDER_GRAPH, /* a decode step: layers in which long and brief kernels alternate */
    /* A server's steps, in two regions: decode, whose attention grows and shrinks, and prefill.
     * Each has half of the kernels, and the first of those is its attention. */
    ORDER_SERVING,
};

enum simulated_sensor {
    SENSOR_CONVERTER,   /* ticks, then an exponential filter */
    SENSOR_EXPONENTIAL, /* the filter alone */
    SENSOR_BOX,
    SENSOR_COUNTER,
};

struct simulated_stretch {
    double seconds, watts; /* above idle; a stretch with watts > 0 is a launch */
};

/* Zero gives something like an H100 running a dozen kernels of 45 to 180 us. */
struct simulation {
    uint64_t seed;
    double seconds;

    enum simulated_order order;
    size_t kernel_count;
    double kernel_us;                           /* the mean duration */
    double burst_s;                             /* the longest burst */
    double dither;                              /* the slowdown budget */
    double shortest_pause_us, longest_pause_us; /* in place of the schedule's own */
    double max_size;  /* three times a second, all durations get a new factor from 1 to this */
    bool two_sizes;   /* kernel 0 also runs on a small grid, at a tenth of the power */
    bool two_streams; /* a second one runs a communication kernel now and then */
    bool phases;      /* kernel 0 draws half as much in the second half */
    double cap_w;     /* the clock drops when the mean power passes this */
    /* ORDER_GRAPH only: the share of the time that goes to bursts of one kernel. With `replay` they
     * are the holds of `record --replay`, and otherwise ordinary launches. */
    double burst_share;
    bool replay;
    /* The kernels run in this many regions by turns, and each region's data gives them another
     * power. The turns last `region_s` in a loop, and otherwise up to that, in a random order. */
    size_t region_count;
    double region_s;
    double gap_us; /* between launches */
    double wait_s; /* ORDER_LOOP only: the GPU waits about this long for the host after each step */
    bool restless; /* the recording has no idle stretch, and idle power differs from seed to seed */

    enum simulated_sensor sensor;
    double period_s, smoothing_s, clock_hz;
    double clock_wander_hz; /* how far the rate swings */
    double jitter_s;        /* of the moment of reading; with 0 the readings are periodic */
    double noise_w;
    double poll_s;     /* if set, a logger polls this often and keeps every poll, and its log is
                          imported */
    double lost_share; /* of the readings, in gaps of ten */
    double lost_from_s, lost_until_s; /* one more gap, in seconds from the start of the work */

    /* If set, these stretches run in place of the kernels. */
    const struct simulated_stretch *script;
    size_t script_count;
    double *script_joules;     /* if set, it gets each stretch's true energy above idle */
    double slow_share, slow_s; /* this much of any change of power comes with this time constant */
};

struct simulated_truth {
    double
        *joules; /* by kernel, which is named "k" and its number; then the communication kernel */
    double region_joules[MAX_SIMULATED_REGIONS]; /* by region, named "r" and its number */
    uint64_t launches;
    int64_t work_began_ns;
};

/* Makes a recording in `folder`. Free the truth's joules. */
struct simulated_truth simulate(struct simulation simulation, const char *folder);
