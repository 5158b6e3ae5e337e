/* The benchmarks that need only the driver. */
#include "bench/hammer/catalogue.h"
#include "cli/bench/verbs.h"

static bool sweeps;

static int run_idle(char **operands)
{
    return measure(&idle_command, "idle", operands, NULL);
}

const struct command idle_command = {
    .name = "bench idle",
    .summary = "Measure every GPU's power, temperature and clocks at rest.",
    .usage = "[OPTION...]",
    .examples =
        "  ergtrace bench idle\n"
        "  ergtrace bench idle --duration 1m -o node7    every reading is in idle-samples.csv\n",
    .details = "It measures with no CUDA context, and then with one that does nothing.\n",
    .options = (const struct option_spec[]){MEASURE_OPTIONS,
                                            REPEAT_OPTION("trials of each state (3)"),
                                            DURATION_OPTION("of each trial (1.5s)"),
                                            REST_OPTION("before each state (1s)"),
                                            DEFAULT_TRIM_OPTION,
                                            {0}},
    .run = run_idle,
};

static int run_sensor(char **operands)
{
    return measure(&sensor_command, "sensor", operands, NULL);
}

const struct command sensor_command = {
    .name = "bench sensor",
    .summary = "Measure how this GPU's power sensor responds.",
    .usage = "[OPTION...]",
    .examples = "  ergtrace bench sensor -o h100\n"
                "  ergtrace record --calibration h100 -- ./solver    starts from that\n",
    .details =
        "The GPU is switched on and off at random, for 150 us to 300 ms at a time, and each\n"
        "kind of reading is fitted with an exponential filter or a mean over a window.\n",
    .options = (const struct option_spec[]){MEASURE_OPTIONS,
                                            REPEAT_OPTION("trials, which are fitted apart (3)"),
                                            DURATION_OPTION("of each trial (5s)"),
                                            REST_OPTION("before and after them all (1.2s)"),
                                            {0}},
    .run = run_sensor,
};

static int run_transitions(char **operands)
{
    return measure(&transitions_command, "transitions", operands, NULL);
}

const struct command transitions_command = {
    .name = "bench transitions",
    .summary = "Measure how fast power moves between idle, memory-bound and compute-bound work.",
    .usage = "[OPTION...]",
    .examples = "  ergtrace bench transitions --repeat 20\n",
    .details =
        "'takes' is the time until a tenth of the step is left, without the sensor's own lag.\n"
        "'extra energy' is what the switch cost beyond the two steady levels.\n",
    .options = (const struct option_spec[]){MEASURE_OPTIONS,
                                            REPEAT_OPTION("switches of each kind (6)"),
                                            DURATION_OPTION("at each level (500ms)"),
                                            REST_OPTION("before and after them all (500ms)"),
                                            {0}},
    .run = run_transitions,
};

static void check_hammers(const char *list, struct error *error)
{
    const char **names = new_array(hammer_count, sizeof *names);
    char *words = copy_string(list), *rest = words;
    for (size_t i = 0; i < hammer_count; i++)
        names[i] = hammers[i].name;
    for (char *word; (word = strsep(&rest, ","));)
        choose("hammer", word, names, sizeof *names, hammer_count, error);
    free(words);
    free(names);
}

static int run_hammer(char **operands)
{
    static const char *const precisions[] = {"fp32", "fp64"};
    struct error error = {""};
    struct plan *plan = &bench_options.plan;
    if (plan->only && sweeps)
        choose("hammer for --matrix", plan->only, precisions, sizeof *precisions,
               COUNT_OF(precisions), &error);
    else if (plan->only)
        check_hammers(plan->only, &error);
    if (error_is_set(&error))
        return fail_usage(&hammer_command, &error);
    plan->precisions = sweeps ? plan->only : NULL;
    return measure(&hammer_command, sweeps ? "matrix" : "hammer", operands, NULL);
}

const struct command hammer_command = {
    .name = "bench hammer",
    .summary = "Measure the work per joule of each of this GPU's units, at full load.",
    .usage = "[OPTION...]",
    .examples = "  ergtrace bench hammer\n"
                "  ergtrace bench hammer --only fp64,dram --rest 8s --duration 30s\n"
                "  ergtrace bench hammer --matrix -o h100 && ergtrace report --by region "
                "--calibration h100\n",
    .details =
        "The hammers are fp32, fp64, fp16, integer, tensor (bf16 through cuBLAS), tensor-mma (the\n"
        "same without it), dram, copy (the driver's), l2 and shared. Their results are checked,\n"
        "and a wrong one makes the exit status 1.\n",
    .options =
        (const struct option_spec[]){
            {"--only", 0, OPTION_TEXT, &bench_options.plan.only, "A,B...", "run only these hammers",
             NULL},
            {"--matrix", 0, OPTION_FLAG, &sweeps, NULL,
             "sweep FLOP per byte, and fit a model; of fp32, or --only fp64", NULL},
            MEASURE_OPTIONS,
            REPEAT_OPTION("trials of each (3; with --matrix 2)"),
            DURATION_OPTION("of each trial (2s; 1.2s)"),
            REST_OPTION("before and after each trial (750ms; 400ms)"),
            DEFAULT_TRIM_OPTION,
            {0}},
    .run = run_hammer,
};
