/* The program holds a GPU through long pauses. A context alone raises a GPU's idle power. */
#include "advise/rules/registry.h"
#include "base/units.h"

static void find(const struct evidence *evidence, struct finding *finding)
{
    finding_of_waits(finding, evidence, WAIT_PAUSE, "while the program had no work for it", 0, 1);
    if (finding->evidence && evidence->no_context_watts > 0 &&
        evidence->no_context_watts < 0.9 * evidence->idle_watts)
        string_append(&finding->evidence, " Without a context, it drew %s.",
                      format_si(evidence->no_context_watts, "W").text);
    finding->remedy = copy_string(
        "Do long work for the CPU, such as saving or post-processing, in the background or in a "
        "job without a GPU. Let an idle server or notebook exit, and start it again on demand. "
        "Hide GPUs that the program does not use, with CUDA_VISIBLE_DEVICES.");
}

const struct rule idle_context_rule = {"idle-context", "Let go of the GPU while there is no work",
                                       find, .outside_work = true};
