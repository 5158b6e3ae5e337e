/* The GPU waits while the host prepares the data that it then uploads. */
#include <math.h>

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
    /* The remedy also shortens the copies themselves, and may hide them behind kernels. */
    struct portion uploads = {0};
    VEC_EACH (kernel, &evidence->kernels)
        if (kernel_is_named(kernel, "^[memcpy HtoD"))
            portion_add(&uploads, kernel,
                        fmin(kernel->exposed_s, wait_seconds(evidence, WAIT_DATA)));
    finding_add_portion(finding, evidence, &uploads, 0, 1);
    finding->remedy = remedy_for(evidence, remedies);
}

const struct rule data_loading_rule = {"data-loading", "Load data while the GPU works", find};
