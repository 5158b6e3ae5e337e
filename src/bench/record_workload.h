/* Runs a benchmark's workload under the real `ergtrace record`, and loads what it recorded. */
#pragma once

#include "bench/analysis/add_results.h"
#include "sensor/sensor.h"

struct runner {
    struct sensor *const *sensors;
    size_t sensor_count;
    const char *recording;
    char *const *operands;
    void (*show)(const char *benchmark, const char *activity, double fraction_done);
};

/* Fills the analysis's journal and capture. A failure in the recorded process is stored in the
 * journal, and the trials before it still count. */
bool runner_run(const struct runner *runner, struct bench_analysis *analysis);
