/* What one run of the estimator hands to the next, so that a device can be fitted piece by piece.
 *
 * It is plain data of a fixed size, and names kernels by a hash, so it can be stored as it is. */
#pragma once

#include "energy/model/sensor_state.h"
#include "energy/window/power_hint.h"
#include "energy/window_stats/exposure.h"

/* Beyond this, the classes that have run least of late are retired. */
#define MAX_HISTORY_CLASSES 128

struct history_class {
    uint64_t kernel_hash;
    int32_t role, threads_bin, duration_bin, basis, kind;
    struct power_hint hint;   /* its work_s, like the exposure, fades with each pool */
    struct exposure exposure; /* summed already, so locks are taken into account */
    double response_sd_w;
};

/* All zeros means that nothing has been fitted. */
struct fit_history {
    struct sensor_state sensor;
    struct response last_response; /* even if it was too unsure for `sensor` */
    double idle_w, mean_mhz;
    bool has_seen_idle;
    double work_s;         /* of all launches so far */
    int64_t work_began_ns; /* the start of the window in which that became substantial; or 0 */

    size_t class_count;
    struct history_class classes[MAX_HISTORY_CLASSES];
    /* What all readings so far say about the classes' watts, as in struct likelihood. */
    double information[MAX_HISTORY_CLASSES * MAX_HISTORY_CLASSES];
    double information_vector[MAX_HISTORY_CLASSES];
};
