/* The GPU is idle while the program imports, loads and compiles. */
#include "advise/rules/registry.h"
#include "base/units.h"

/* Loading a framework and creating a context take seconds in any case. */
#define MIN_STARTUP_S 5.0

static const char *const remedies[FRAMEWORK_COUNT] = {
    [FRAMEWORK_NONE] = "Do more work in each run, and prepare the inputs in a job without a GPU.",
    [FRAMEWORK_PYTORCH] = "Do more work in each run. Build the model on the GPU, under `with "
                          "torch.device(\"cuda\")`, and keep TORCHINDUCTOR_CACHE_DIR between runs.",
    [FRAMEWORK_JAX] =
        "Do more work in each run, and set JAX_COMPILATION_CACHE_DIR to a folder that "
        "is kept between runs.",
    [FRAMEWORK_CUPY] = "Do more work in each run, and keep CUPY_CACHE_DIR between runs.",
};

static void find(const struct evidence *evidence, struct finding *finding)
{
    const struct startup *startup = &evidence->startup;
    double warm_up_s = wait_seconds(evidence, WAIT_WARM_UP);
    if (evidence->options->range.since_ns || startup->longest_s + warm_up_s < MIN_STARTUP_S)
        return;
    finding->joules = startup->without_context_s * evidence->no_context_watts +
                      (startup->with_context_s + warm_up_s) * evidence->idle_watts;
    finding->saving.high_j = finding->joules / 2;
    finding->evidence =
        new_string("The work began after %s.", format_seconds(startup->longest_s).text);
    if (warm_up_s > startup->longest_s / 10)
        string_append(&finding->evidence,
                      " Later, the GPU waited %s for kernels to be compiled or loaded.",
                      format_seconds(warm_up_s).text);
    string_append(&finding->evidence,
                  " The idle GPU spent %s meanwhile, which is paid once in each run. The saving is "
                  "that of halving it.",
                  format_si(finding->joules, "J").text);
    finding->remedy = remedy_for(evidence, remedies);
}

const struct rule startup_rule = {"start-up", "Shorten the start-up", find, .outside_work = true};
