/* The GPU waits while the host prepares the data that it then uploads. */
#include "advise/rules/registry.h"

static const char *const remedies[FRAMEWORK_COUNT] = {
    [FRAMEWORK_NONE] = "Prepare the next inputs on other threads while the GPU works on these. Or "
                       "prepare them once, and keep them on the GPU.",
    [FRAMEWORK_PYTORCH] = "Give the DataLoader num_workers=8 or more, pin_memory=True and "
                          "persistent_workers=True, and copy with .to(device, non_blocking=True).",
    [FRAMEWORK_JAX] = "Prepare batches in worker processes, and jax.device_put() the next one "
                      "before this step's result is needed.",
};

static void find(const struct evidence *evidence, struct finding *finding)
{
    finding_of_waits(finding, evidence, WAIT_DATA, "before the host sent it more data", 0.6, 1);
    finding->remedy = remedy_for(evidence, remedies);
}

const struct rule data_loading_rule = {"data-loading", "Load data while the GPU works", find};
