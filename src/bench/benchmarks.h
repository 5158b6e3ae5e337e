/* The benchmarks. Each has a half that makes the GPU work, and one that reads the recording. */
#pragma once

#include "bench/analysis/analysers.h"
#include "bench/workload/workloads.h"

enum reach {
    REACH_FIRST, /* CUDA's first GPU */
    REACH_EACH,  /* each GPU, of any maker */
    REACH_SUM,   /* those together */
};

struct benchmark {
    const char *name;
    workload_fn *workload;
    analyser *analyse;
    enum reach reach;
    bool usual; /* a plain `ergtrace bench` runs it */
    /* Defaults. */
    double trial_s, rest_s, trim_percent;
    int64_t repeats;
};

extern const struct benchmark benchmarks[];
extern const size_t benchmark_count;

const struct benchmark *benchmark_named(const char *name);
/* In the recorded process. It fails only if the word is no plan, and tells of all else in the
 * journal. */
bool benchmark_run_workload(const char *plan_json, char **operands, struct error *error);
