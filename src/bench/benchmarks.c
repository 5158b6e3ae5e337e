#include "bench/benchmarks.h"

#include <math.h>

/* The default ones take three minutes together. */
const struct benchmark benchmarks[] = {
    {IDLE_BENCHMARK, idle_workload, analyse_idle, ON_EACH_GPU, true, 1.5, 1, 20, 3},
    {"sensor", sensor_workload, analyse_sensor, ON_FIRST_GPU, true, 5, 1.2, NAN, 3},
    {"transitions", transitions_workload, analyse_transitions, ON_FIRST_GPU, true, 0.5, 0.5, NAN,
     6},
    {"hammer", hammers_workload, analyse_hammers, ON_FIRST_GPU, true, 2, 0.75, 20, 3},
    {"matrix", matrix_workload, analyse_matrix, ON_FIRST_GPU, true, 1.2, 0.4, 20, 2},
    {"models", models_workload, analyse_models, ON_FIRST_GPU, false, 2, 0.75, 20, 3},
    {"run", commands_workload, analyse_commands, ON_ALL_GPUS, false, NAN, 1, 0, 5},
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
