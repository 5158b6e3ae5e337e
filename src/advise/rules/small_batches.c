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
    struct portion small = {0}, vectors = {0}, all = {0};
    VEC_EACH (kernel, &evidence->kernels) {
        enum family family = kernel->row->family;
        if (family == FAMILY_OPTIMIZER || family == FAMILY_COMMUNICATION ||
            kernel_is_named(kernel, "^["))
            continue;
        double seconds = is_skinny(kernel) ? kernel->seconds : kernel->small_s;
        portion_add(&all, kernel, seconds);
        portion_add(kernel_is_named(kernel, "gemv2|gemvx|gemv_") ? &vectors : &small, kernel,
                    seconds);
    }
    if (!(all.joules > MIN_SMALL_SHARE * evidence->launches_j))
        return;
    finding_add_portion(finding, evidence, &small, 0.3, 0.75);
    /* An iterative solver needs each product with a vector before it has the next vector. */
    finding_add_portion(finding, evidence, &vectors, 0, 0.75);
    /* The same work also needs only a quarter of the launches. */
    double waits_j =
        (wait_seconds(evidence, WAIT_LAUNCHES) + evidence->waits.queued_s) * evidence->idle_watts;
    finding->joules += waits_j;
    finding->saving.high_j += 0.75 * waits_j;
    finding->evidence = portion_describe(
        &all, "Launches that are brief, leave most of the GPU empty or multiply only a few rows");
    string_append(&finding->evidence, " The saving is that of batches four times as large.");
    finding->remedy = copy_string(
        "Give each launch more work, as far as memory and latency allow: raise the batch size, "
        "serve requests together, or solve several problems at once.");
}

const struct rule small_batches_rule = {"small-batches", "Use larger batches", find};
