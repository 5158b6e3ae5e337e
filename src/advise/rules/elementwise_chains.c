/* An array library runs each operation as a kernel, which reads and writes whole arrays. */
#include <math.h>

#include "advise/rules/registry.h"
#include "base/units.h"
#include "symbol/kernel_names.h"

#define OPERATION_WIDTH 24

static const char *const remedies[FRAMEWORK_COUNT] = {
    [FRAMEWORK_NONE] = "Write each chain as one kernel.",
    [FRAMEWORK_PYTORCH] = "Wrap the model or the function in torch.compile(). Where that is not "
                          "possible, use fused operators, such as F.gelu() and F.rms_norm().",
    [FRAMEWORK_CUPY] = "Decorate the function with @cupy.fuse(), or write it as one "
                       "cupy.ElementwiseKernel.",
};

/* PyTorch's kernels are templates, whose arguments name the operation. */
static void append_operation(char **text, const struct kernel_facts *kernel)
{
    /* The first match counts, so a kernel's own word comes before those that it may contain. */
    static const char *const operations[] = {
        "softmax", "nll_loss", "layer_norm", "group_norm", "dropout", "gelu", "silu",
        "sigmoid", "tanh",     "clamp",      "threshold",  "rsqrt",   "sqrt", "pow",
        "exp",     "log",      "where",      "compare",    "fill",    "copy", "mean",
        "sum",     "div",      "subtract",   "add",        "neg",     "mul",  "roll"};
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (kernel_is_named(kernel, operations[i]) &&
            (strcmp(operations[i], "roll") != 0 || kernel->row->family == FAMILY_COPY)) {
            string_append(text, "%s", operations[i]);
            return;
        }
    char *name = name_shorten(kernel->row->tally.name, OPERATION_WIDTH);
    string_append(text, "%s", name);
    free(name);
}

static void append_costliest_chain(char **text, const struct evidence *evidence)
{
    const struct chain_sums *top = evidence->chains.distinct.items;
    VEC_EACH (sums, &evidence->chains.distinct)
        top = sums->seconds > top->seconds ? sums : top;
    string_append(text, " The costliest chain ran %s times in %s: ",
                  format_count((uint64_t)top->count).text, format_seconds(top->seconds).text);
    for (uint32_t i = 0; i < top->chain.length; i++) {
        append_operation(text, &evidence->kernels.items[top->chain.kernels[i]]);
        string_append(text, "%s", i + 1 < top->chain.length ? ", " : ".");
    }
}

static void find(const struct evidence *evidence, struct finding *finding)
{
    const struct chains *chains = &evidence->chains;
    if (!chains->count)
        return;
    struct portion chained = {0}, fusable = {0};
    VEC_EACH (kernel, &evidence->kernels) {
        portion_add(&chained, kernel, kernel->chained_s);
        portion_add(&fusable, kernel, kernel->fusable_s);
    }
    finding_add_portion(finding, evidence, &fusable, 0.6, 1.1);
    finding->joules = chained.joules;
    /* A kernel remains of each chain, though it may be faster than the longest link. */
    finding->saving.high_j = fmin(finding->saving.high_j, (chained.joules + fusable.joules) / 2);
    finding->evidence = new_string(
        "%s launches of elementwise and similar kernels ran back to back in %s chains, and took %s "
        "and %s.",
        format_count((uint64_t)chains->launches).text, format_count((uint64_t)chains->count).text,
        format_seconds(chained.seconds).text, format_si(chained.joules, "J").text);
    append_blame(&finding->evidence, evidence, &chains->blame, &chains->blame);
    append_costliest_chain(&finding->evidence, evidence);
    finding->remedy = remedy_for(evidence, remedies);
}

const struct rule elementwise_chains_rule = {"elementwise-chains",
                                             "Fuse chains of elementwise kernels", find};
