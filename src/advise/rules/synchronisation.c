/* The host was ahead of the GPU, waited for it, and then could not keep it busy. */
#include "advise/rules/registry.h"

static const char *const remedies[FRAMEWORK_COUNT] = {
    [FRAMEWORK_NONE] =
        "Read results back only every few iterations, or with cudaMemcpyAsync() into "
        "pinned memory. Remove cudaDeviceSynchronize() from the loop.",
    [FRAMEWORK_PYTORCH] =
        "Keep values on the GPU, and call .item(), .cpu() or print() on them only "
        "every few steps. `if tensor:`, nonzero() and boolean masks wait too.",
    [FRAMEWORK_JAX] =
        "Call float(), print() or block_until_ready() on results only every few steps.",
    [FRAMEWORK_CUPY] =
        "Keep values on the GPU, and call float(), .get() or `if array:` on them only "
        "every few iterations.",
};

static void find(const struct evidence *evidence, struct finding *finding)
{
    finding_of_waits(finding, evidence, WAIT_SYNC, "after the host had waited for its results", 0.5,
                     1);
    finding->remedy = remedy_for(evidence, remedies);
}

const struct rule synchronisation_rule = {"synchronisation", "Synchronise less often", find};
