/* Workloads that switch between levels of power. The host waits for the GPU at every switch, so its
 * own clock times the switches when CUPTI is absent. */
#include <math.h>

#include "base/clock.h"
#include "base/stats/random.h"
#include "bench/cuda/kernel_launcher.h"
#include "bench/workload/pulse_times.h"
#include "bench/workload/workloads.h"

#define LAUNCH_US 150.0
#define SPIN_NS (2 * NS_PER_MS) /* a sleep is too coarse for less */
#define CALIBRATIONS 4
#define CALIBRATION_DWELLS 4
#define DWELL_JITTER 0.1 /* so that the switches fall anywhere between two readings */

const char *const load_names[LOAD_COUNT] = {"idle", "memory", "compute"};

struct switcher {
    struct gpu *gpu;
    size_t kernels[LOAD_COUNT];
    uint32_t rounds[LOAD_COUNT];
    struct pulse_train train;
};

static bool switcher_open(struct switcher *switcher, bool thorough, struct error *error)
{
    *switcher =
        (struct switcher){gpu_open(error),
                          {0, builtin_kernel_named("dram_read"), builtin_kernel_named("fp32")},
                          .train = {(uint64_t)clock_now_ns(), thorough}};
    for (enum load load = LOAD_MEMORY; switcher->gpu && load < LOAD_COUNT; load++)
        switcher->rounds[load] = gpu_rounds_for(switcher->gpu, switcher->kernels[load], LAUNCH_US);
    return switcher->gpu;
}

static void hold(struct switcher *switcher, enum load load, double seconds)
{
    int64_t duration_ns = s_to_ns(seconds), until_ns = clock_now_ns() + duration_ns;
    if (load == LOAD_IDLE && duration_ns > SPIN_NS)
        clock_sleep_ns(duration_ns);
    while (load == LOAD_IDLE && clock_now_ns() < until_ns) {
    }
    if (load == LOAD_IDLE)
        return;
    for (long left = MAX(lround(1e6 * seconds / LAUNCH_US), 1); left; left--)
        gpu_launch(switcher->gpu, switcher->kernels[load], switcher->rounds[load], 0);
    gpu_wait(switcher->gpu);
}

static void run_pulses(struct switcher *switcher, double seconds, const struct error *error)
{
    struct trial trial = trial_begin(PULSES_TRIAL);
    while (trial_until_ns(&trial) - trial_from_ns(&trial) < s_to_ns(seconds)) {
        struct on_and_off pulse = pulse_train_next(&switcher->train);
        hold(switcher, LOAD_COMPUTE, pulse.on_s);
        trial_tick(&trial);
        hold(switcher, LOAD_IDLE, pulse.off_s);
        trial_tick(&trial);
    }
    if (!error_is_set(error))
        journal_send_trial(&trial);
    VEC_FREE(&trial.ticks_ns);
}

void sensor_workload(const struct plan *plan, char **operands, struct error *error)
{
    (void)operands;
    struct switcher switcher;
    if (!switcher_open(&switcher, true, error))
        return;
    sleep_trial(REST_TRIAL, plan->rest_s);
    for (int64_t i = 0; i < plan->repeats && !error_is_set(error); i++) {
        journal_send_progress(PULSES_TRIAL, (double)i / (double)plan->repeats);
        run_pulses(&switcher, plan->trial_s, error);
    }
    sleep_trial(REST_TRIAL, plan->rest_s);
    gpu_close(switcher.gpu);
}

static void run_dwell(struct switcher *switcher, enum load load, double dwell_s)
{
    struct trial trial = trial_begin(load_names[load]);
    hold(switcher, load, dwell_s * (1 + DWELL_JITTER * random_unit(&switcher->train.random)));
    trial_tick(&trial);
    journal_send_trial(&trial);
}

void transitions_workload(const struct plan *plan, char **operands, struct error *error)
{
    (void)operands;
    /* Starting from idle, this makes each of the six transitions once. */
    static const enum load cycle[] = {LOAD_MEMORY,  LOAD_COMPUTE, LOAD_IDLE,
                                      LOAD_COMPUTE, LOAD_MEMORY,  LOAD_IDLE};
    struct switcher switcher;
    if (!switcher_open(&switcher, false, error))
        return;
    int64_t dwells = plan->repeats * (int64_t)COUNT_OF(cycle);
    double all = (double)(dwells + CALIBRATIONS * CALIBRATION_DWELLS);
    sleep_trial(REST_TRIAL, plan->rest_s);
    for (int i = 0; i < CALIBRATIONS && !error_is_set(error); i++) {
        journal_send_progress("the sensor's lag", i * CALIBRATION_DWELLS / all);
        run_pulses(&switcher, CALIBRATION_DWELLS * plan->trial_s, error);
    }
    run_dwell(&switcher, LOAD_IDLE, plan->trial_s);
    for (int64_t i = 0; i < dwells && !error_is_set(error); i++) {
        if (i % (int64_t)COUNT_OF(cycle) == 0)
            journal_send_progress("switching", 1 - (double)(dwells - i) / all);
        run_dwell(&switcher, cycle[i % (int64_t)COUNT_OF(cycle)], plan->trial_s);
    }
    sleep_trial(REST_TRIAL, plan->rest_s);
    gpu_close(switcher.gpu);
}
