/* Tensor cores convolve NHWC tensors, so cuDNN converts NCHW tensors before and after each call. */
#include "advise/rules/registry.h"
#include "base/units.h"

static const char *const remedies[FRAMEWORK_COUNT] = {
    [FRAMEWORK_NONE] = "Store activations and weights as NHWC, and give cuDNN descriptors with "
                       "CUDNN_TENSOR_NHWC.",
    [FRAMEWORK_PYTORCH] = "Call .to(memory_format=torch.channels_last) on the model and on its "
                          "inputs; for 3D convolutions, use torch.channels_last_3d.",
    [FRAMEWORK_JAX] = "Store activations as NHWC, and pass matching dimension_numbers.",
};

/* These also get faster, since their channels-last kernels read memory in order. */
static bool is_slow_in_nchw(const struct kernel_facts *kernel)
{
    return kernel_is_named(kernel, "::batch_norm_|conv_depthwise|_nchw<") &&
           !kernel_is_named(kernel, "channels_last|elementwise_kernel");
}

static void find(const struct evidence *evidence, struct finding *finding)
{
    struct portion conversions = {0}, slow = {0};
    VEC_EACH (kernel, &evidence->kernels) {
        if (kernel_is_named(kernel, "nchwToNhwc|nhwcToNchw"))
            portion_add(&conversions, kernel, kernel->seconds);
        else if (is_slow_in_nchw(kernel))
            portion_add(&slow, kernel, kernel->seconds);
    }
    if (!conversions.kernels)
        return;
    finding_add_portion(finding, evidence, &conversions, 0.8, 1.1);
    finding_add_portion(finding, evidence, &slow, 0.2, 0.7);
    finding->evidence = portion_describe(&conversions, "Layout conversions between NCHW and NHWC");
    if (slow.kernels)
        string_append(&finding->evidence,
                      " Another %s went into normalisation, pooling and depthwise kernels that are "
                      "slower in NCHW.",
                      format_si(slow.joules, "J").text);
    finding->remedy = remedy_for(evidence, remedies);
}

const struct rule layout_conversions_rule = {
    "layout-conversions", "Keep tensors channels-last, and avoid layout conversions", find};
