/* The GPU computes nothing while data crosses the bus. */
#include "advise/rules/registry.h"
#include "base/units.h"

/* Pageable memory is copied through a staging buffer by the CPU. PCIe 4 carries twice this. */
#define MAX_PAGEABLE_BYTES_PER_S 12e9

static const char *const remedies[FRAMEWORK_COUNT] = {
    [FRAMEWORK_NONE] =
        "Keep the data on the GPU. Copy the rest from pinned memory (cudaMallocHost), "
        "with cudaMemcpyAsync() on a second stream.",
    [FRAMEWORK_PYTORCH] = "Keep the data on the GPU. Copy the rest from .pin_memory() tensors with "
                          "non_blocking=True, on a second stream, and in the smallest type.",
    [FRAMEWORK_JAX] = "jax.device_put() arrays once, instead of passing NumPy arrays to each step.",
    [FRAMEWORK_CUPY] = "Call cupy.asarray() once, outside the loop. Copy the rest from "
                       "cupyx.empty_pinned() arrays, on a second stream.",
};

static void find(const struct evidence *evidence, struct finding *finding)
{
    struct portion copies = {0};
    double bytes = 0, seconds = 0;
    VEC_EACH (kernel, &evidence->kernels) {
        if (!kernel_is_named(kernel, "^[memcpy HtoD|^[memcpy DtoH"))
            continue;
        portion_add(&copies, kernel, kernel->exposed_s);
        bytes += kernel->bytes;
        seconds += kernel->seconds;
    }
    if (!copies.kernels)
        return;
    bool is_slow = bytes > 0 && bytes / seconds < MAX_PAGEABLE_BYTES_PER_S;
    finding_add_portion(finding, evidence, &copies, is_slow ? 0.5 : 0.1, 1);
    finding->evidence = portion_describe(&copies, "Copies between host and GPU");
    if (bytes > 0)
        string_append(&finding->evidence, " They moved %s at %s%s.", format_si(bytes, "B").text,
                      format_si(bytes / seconds, "B/s").text,
                      is_slow ? ", which suggests pageable memory or small pieces" : "");
    finding->remedy = remedy_for(evidence, remedies);
}

const struct rule host_copies_rule = {
    "host-copies", "Copy less between host and GPU, or overlap the copies", find};
