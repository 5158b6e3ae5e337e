/* A brief kernel, one with few blocks, and a product with few rows all cost about the same for
 * several times the work. The saving is that of a batch four times as large, for equal work. */
#include "advise/rules/registry.h"

#define MIN_SMALL_SHARE 0.4 /* of the launches' energy; every program has some small kernels */

/* Such a product spends its time reading the other matrix. cuBLAS names its kernels by tile. */
static bool is_skinny(const struct kernel_facts *kernel)
{
    return kernel->row->family == FAMILY_PRODUCT &&
           kernel_is_named(kernel, "gemv|gemmSN|x8_64x|x16_64x|_8x64_|_16x64_64x|_16x16_");
}

static void find(const struct evidence *evidence, struct finding *finding)
{
    struct portion small = {0};
    VEC_EACH (kernel, &evidence->kernels)
        if (kernel->row->kind == KIND_KERNEL && kernel->row->family != FAMILY_OPTIMIZER &&
            !kernel_is_named(kernel, "^["))
            portion_add(&small, kernel, is_skinny(kernel) ? kernel->seconds : kernel->small_s);
    if (!(small.joules > MIN_SMALL_SHARE * evidence->launches_j))
        return;
    finding_add_portion(finding, evidence, &small, 0.3, 0.75);
    /* The same work also needs only a quarter of the launches. */
    double waits_j =
        (wait_seconds(evidence, WAIT_LAUNCHES) + evidence->waits.queued_s) * evidence->idle_watts;
    finding->joules += waits_j;
    finding->saving.high_j += 0.75 * waits_j;
    finding->evidence = portion_describe(
        &small, "Launches that are brief, leave most of the GPU empty or multiply only a few rows");
    string_append(&finding->evidence, " The saving is that of batches four times as large.");
    finding->remedy = copy_string(
        "Give each launch more work, as far as memory and latency allow: raise the batch size, "
        "serve requests together, or solve several problems at once.");
}

const struct rule small_batches_rule = {"small-batches", "Use larger batches", find};
