/* Kernels that only move data. Those inside chains, and cuDNN's conversions, have their own rules.
 */
#include "advise/rules/registry.h"

static const char *const remedies[FRAMEWORK_COUNT] = {
    [FRAMEWORK_NONE] = "Swap pointers instead of copying, and produce data in the layout and the "
                       "type in which it is used.",
    [FRAMEWORK_PYTORCH] = "Look for .contiguous(), .clone(), .to(dtype) and torch.cat() in the "
                          "loop. Write into preallocated tensors, such as a static KV cache. For "
                          "inference, convert the weights once instead of using autocast.",
};

static void find(const struct evidence *evidence, struct finding *finding)
{
    struct portion copies = {0};
    VEC_EACH (kernel, &evidence->kernels)
        if (kernel->row->family == FAMILY_COPY &&
            !kernel_is_named(kernel, "^[memcpy H|toH]|^[memset|nchw|nhwc|_cache"))
            portion_add(&copies, kernel, kernel->seconds - kernel->chained_s);
    if (!copies.kernels)
        return;
    /* The recording does not tell which copies the algorithm needs. */
    finding_add_portion(finding, evidence, &copies, 0, 1);
    finding->evidence = portion_describe(&copies, "Copies within the GPU");
    finding->remedy = remedy_for(evidence, remedies);
}

const struct rule device_copies_rule = {"device-copies",
                                        "Avoid copies, casts and transposes on the GPU", find};
