/* Plays a plan under the real `ergtrace record`, and gathers what it left. */
#pragma once

#include "bench/analysis/analysis.h"
#include "sensor/sensor.h"

struct runner {
    struct sensor *const *sensors;
    size_t sensor_count;
    const char *recording;
    char *const *operands;
    void (*show)(const char *benchmark, const char *activity, double fraction_done);
};

/* Fills the study's journal and capture. What failed in the recorded process is in the journal, and
 * what it did until then still counts. */
bool runner_run(const struct runner *runner, struct bench_analysis *analysis);
