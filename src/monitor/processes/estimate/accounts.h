/* What the ledger keeps for each process, for each workload, and for each mix of processes. */
#pragma once

#include "base/vec.h"
#include "monitor/processes/identity.h"

/* Energy above idle. */
struct bounded_energy {
    double joules, low_j, high_j;
};

/* What an estimate rests on, from the firmest to the weakest. */
enum basis {
    BASIS_ALONE,       /* no other process was active */
    BASIS_FITTED,      /* shared by utilization, weighted by each process's fitted power */
    BASIS_UTILIZATION, /* shared by utilization, with nothing known of the processes' powers */
    BASIS_UNKNOWN,     /* the driver did not say who was active, so the energy is unassigned */
    BASIS_COUNT,
};

struct estimate {
    struct bounded_energy energy;
    double basis_j[BASIS_COUNT]; /* the energy that was divided on each basis */
};

/* The three versions of an estimate. */
struct estimates {
    struct estimate settled; /* of mixes that are closed */
    struct estimate revised; /* that, and the open mixes by the latest fit */
    struct estimate running; /* each window by the fit of its own time, so it never falls */
};

enum {
    WINDOW_BEFORE,
    WINDOW_NOW,
    WINDOW_AFTER,
    WINDOW_COUNT
};

struct workload_account {
    struct workload workload;
    struct estimates estimates;
    int64_t last_ns;
    size_t process_count; /* of the accounts that point to it */
    bool has_series;      /* for Prometheus; otherwise `running` goes to the empty workload */
};

struct process_account {
    struct process_identity identity;
    struct workload_account *workload;
    struct estimates estimates;
    int64_t first_ns, last_ns;
    bool listed, ever_active;
    bool present[WINDOW_COUNT];
    double utilization[WINDOW_COUNT];
    double busy_s, watts; /* in all, and in the last window */

    double busy_w;  /* the fitted power above idle at full utilization */
    bool is_fitted; /* the mixes determine that, and not only the prior */
    size_t column;  /* in the fit */
};

struct mix_member {
    struct process_account *process;
    double busy_s;
};

/* All the windows in which the same processes may have been active. */
struct mix {
    VEC(struct mix_member) members;
    bool blind; /* their utilization is unknown */
    int64_t last_ns;
    double seconds, joules;
    double gpu_busy_s;          /* by the whole GPU's utilization */
    struct bounded_energy idle; /* of the windows for which idle power had been measured */
    double unmeasured_s;        /* the other windows */
};

typedef VEC(struct mix) mix_vec;
