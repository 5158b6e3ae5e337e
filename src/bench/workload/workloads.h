/* Each benchmark's workload, which runs under `ergtrace record` and writes the journal. */
#pragma once

#include "bench/protocol/trial_messages.h"
#include "bench/protocol/workload_plan.h"

#define WITHOUT_CONTEXT "no context"
#define WITH_CONTEXT "with context"
/* Its ticks are the times at which the GPU starts and stops work, in turn. */
#define PULSES_TRIAL "pulses"

enum load {
    LOAD_IDLE,
    LOAD_MEMORY,
    LOAD_COMPUTE,
    LOAD_COUNT
};

extern const char *const load_names[LOAD_COUNT];

/* `operands` are the user's commands; only `bench run` has any. */
typedef void workload_fn(const struct plan *plan, char **operands, struct error *error);

workload_fn idle_workload, hammers_workload, matrix_workload, sensor_workload, transitions_workload,
    models_workload, commands_workload;

/* Sleeps, as a trial of that name. */
void sleep_trial(const char *name, double seconds);
