/* The `bench` verb: runs the default benchmarks, or dispatches to a verb below it. */
#include "bench/benchmarks.h"
#include "cli/bench/verbs.h"

static const char *plan_json;

static const struct option_spec option_specs[] = {
    MEASURE_OPTIONS,
    REPEAT_OPTION("trials of each case"),
    DURATION_OPTION("of each trial"),
    REST_OPTION("before and after each trial"),
    DEFAULT_TRIM_OPTION,
    {"--plan", 0, OPTION_TEXT, &plan_json, "PLAN", NULL, NULL},
    {0},
};

static const struct {
    const char *name;
    const struct command *command;
} verbs[] = {
    {"idle", &idle_command},
    {"hammer", &hammer_command},
    {"transitions", &transitions_command},
    {"sensor", &sensor_command},
    {"accuracy", &accuracy_command},
    {"models", &models_command},
    {"run", &run_command},
    {"compare", &compare_command},
    {"load", &load_command},
};

static int run(char **operands)
{
    struct error error = {""};
    if (plan_json)
        return benchmark_run_workload(plan_json, operands, &error)
                   ? 0
                   : fail_usage(&bench_command, &error);
    if (!*operands)
        return measure(&bench_command, NULL, operands, NULL);
    int index = CHOOSE("benchmark", *operands, verbs, COUNT_OF(verbs), &error);
    return index < 0 ? fail_usage(&bench_command, &error)
                     : command_run(verbs[index].command, operands + 1);
}

const struct command bench_command = {
    .name = "bench",
    .summary = "Measure this GPU's power efficiency, from single operations to whole models.",
    .usage = "[BENCHMARK] [OPTION...]",
    .examples =
        "  ergtrace bench -o h100                     the first four below, in three minutes\n"
        "  ergtrace bench models -o h100              adds to that folder\n"
        "  ergtrace bench run -- ./solver --vs ./solver --fused\n"
        "  ergtrace bench compare h100 h200\n",
    .details = "Benchmarks, each with a --help of its own:\n"
               "  idle          every GPU's power at rest, with and without a context\n"
               "  sensor        how often and how late the power sensor reports\n"
               "  transitions   how fast power moves between levels, and what that costs\n"
               "  hammer        work per joule of each unit; with --matrix, the energy roofline\n"
               "  models        training and inference of ResNet, BERT, GPT-2 and an LSTM\n"
               "  run           your own commands\n"
               "  accuracy      how accurate ergtrace's joules per kernel are here\n"
               "  compare       folders of results side by side\n"
               "  load          the same into PostgreSQL or SQLite\n"
               "'+-' is a 95% interval, from the repeats.\n",
    .options = option_specs,
    .max_operands = SIZE_MAX,
    .runs_program = true, /* the verb parses what follows it */
    .run = run,
};
