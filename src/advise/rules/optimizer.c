/* PyTorch's default optimizers pass over all parameters once for each operation of the update. */
#include "advise/rules/registry.h"

#define MIN_PASSES 4 /* SGD has two or three, and gains little; Adam has seven */

static void find(const struct evidence *evidence, struct finding *finding)
{
    struct portion passes = {0};
    VEC_EACH (kernel, &evidence->kernels)
        if (kernel_is_named(kernel, "multi_tensor_apply") &&
            kernel_is_named(kernel, "at::native") && !kernel_is_named(kernel, "fused|lpnorm"))
            portion_add(&passes, kernel, kernel->seconds);
    if (passes.kernels < MIN_PASSES)
        return;
    finding_add_portion(finding, evidence, &passes, 0.35, 0.65);
    finding->evidence = portion_describe(&passes, "Separate passes over the parameters");
    finding->remedy = copy_string("Pass fused=True to torch.optim.AdamW, Adam or SGD.");
}

const struct rule optimizer_rule = {"unfused-optimizer", "Use a fused optimizer", find};
