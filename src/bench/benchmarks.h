/* The table of benchmarks. Each has a workload, which loads the GPU, and an analysis of the
 * recording. */
#pragma once

#include "bench/analysis/analysers.h"
#include "bench/workload/workloads.h"

enum device_scope {
    ON_FIRST_GPU, /* CUDA's first GPU */
    ON_EACH_GPU,  /* each GPU, of any maker */
    ON_ALL_GPUS,  /* the sum of all GPUs */
};

struct benchmark {
    const char *name;
    workload_fn *workload;
    analyser *analyse;
    enum device_scope scope;
    bool by_default; /* a plain `ergtrace bench` runs it */
    /* Defaults. */
    double trial_s, rest_s, trim_percent;
    int64_t repeats;
};

extern const struct benchmark benchmarks[];
extern const size_t benchmark_count;

const struct benchmark *benchmark_named(const char *name);
/* Runs in the recorded process. Fails only if `plan_json` is not a plan; all other errors go to the
 * journal. */
bool benchmark_run_workload(const char *plan_json, char **operands, struct error *error);
