/* The estimator's inputs, settings and summary, which estimator.h and the stages share. */
#pragma once

#include "base/hardware/calibration.h"
#include "base/hardware/reading.h"
#include "energy/ledger.h"

typedef VEC(struct reading) reading_vec;

enum launch_role {
    ROLE_WORK,
    ROLE_WAITING, /* communication: it spends energy by the second, not by the launch */
    ROLE_PAUSE,
};

/* Launches that do the same work. The caller numbers kernels, from 0. */
struct shape {
    uint32_t kernel;
    uint64_t threads; /* in a launch; 0 if unknown */
    enum launch_role role;
    uint32_t process; /* different ones take turns on the device */
};

/* A second total to add a launch's energy to, such as a region's. The caller numbers them. */
struct payer {
    uint32_t account;
    int64_t issued_ns; /* when the host asked for the launch; 0 if unknown */
};

/* Part of a gap between launches, with about the power of that moment. */
struct idle_piece {
    int64_t start_ns, end_ns;
    double watts;
    enum device_state state;
    struct payer next; /* of the launch that ends the gap, if there is one */
};

struct state_change {
    int64_t t_ns;
    enum device_state state;
};

enum condition {
    CONDITION_CLOCK_MHZ,
    CONDITION_TEMPERATURE_C,
    CONDITION_COUNT
};

struct estimator_config {
    enum reading_kind reading_kind;
    double period_s;          /* the usual time between readings */
    double limit_w;           /* or, where that is unknown, somewhat above the highest reading */
    int64_t begin_ns, end_ns; /* what to account for; readings must cover it */
    const struct state_change *states; /* in order; the first holds from the beginning */
    size_t state_count;
    struct ledger *ledger;
    struct known_response expected; /* Optional: where to start. The readings can overrule it. */
    /* Optional: told of each reading that the model was fitted to. */
    void (*on_fitted)(void *context, int64_t t_ns, double measured_w, double fitted_w);
    /* Optional: told of all the gaps, in order of time. */
    void (*on_idle)(void *context, const struct idle_piece *piece);
    void *context;
};

/* What was learned of the sensor. The response is that of the window with the most readings. */
struct device_fit {
    double idle_joules[STATE_COUNT], idle_seconds[STATE_COUNT];
    double kernel_seconds; /* during which some launch ran */
    double locked_seconds; /* the part of that with a converter clock */
    int64_t fitted_readings;
    bool box;
    double smoothing_s, delay_s, clock_hz, aperture_s, residual_w;
};
