#include "bench/benchmarks.h"

#include <math.h>

/* The usual ones take three minutes together. */
const struct benchmark benchmarks[] = {
    {IDLE_BENCHMARK, idle_workload, analyse_idle, REACH_EACH, true, 1.5, 1, 20, 3},
    {"sensor", sensor_workload, analyse_sensor, REACH_FIRST, true, 5, 1.2, NAN, 3},
    {"transitions", transitions_workload, analyse_transitions, REACH_FIRST, true, 0.5, 0.5, NAN, 6},
    {"hammer", hammers_workload, analyse_hammers, REACH_FIRST, true, 2, 0.75, 20, 3},
    {"matrix", matrix_workload, analyse_matrix, REACH_FIRST, true, 1.2, 0.4, 20, 2},
    {"models", models_workload, analyse_models, REACH_FIRST, false, 2, 0.75, 20, 3},
    {"run", commands_workload, analyse_commands, REACH_SUM, false, NAN, 1, 0, 5},
};
const size_t benchmark_count = COUNT_OF(benchmarks);

const struct benchmark *benchmark_named(const char *name)
{
    for (size_t i = 0; i < benchmark_count; i++)
        if (text_equal(benchmarks[i].name, name))
            return &benchmarks[i];
    return NULL;
}

bool benchmark_run_workload(const char *plan_json, char **operands, struct error *error)
{
    json_t *json = json_loads(plan_json, 0, NULL);
    struct plan plan;
    fields_from_json(plan_fields, &plan, json);
    const struct benchmark *benchmark = benchmark_named(plan.benchmark);
    struct error failure = {""};
    bool understood = benchmark && plan.rest_s >= 0;
    if (understood)
        benchmark->workload(&plan, operands, &failure);
    if (error_is_set(&failure))
        journal_send("error", "%s", failure.message);
    json_decref(json);
    return understood || error_set(error, "only ergtrace itself uses --plan");
}
