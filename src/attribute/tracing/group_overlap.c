#include "attribute/tracing/group_overlap.h"

void group_overlap_add(struct group_overlap *overlap, struct group_run run)
{
    if (run.span.until_ns > run.span.from_ns)
        VEC_PUSH(&overlap->runs, run);
}

static int compare_owners(const struct group_run *a, const struct group_run *b)
{
    if (a->account != b->account)
        return COMPARE(a->account, b->account);
    return a->kernel != b->kernel ? COMPARE(a->kernel, b->kernel) : COMPARE(a->sensor, b->sensor);
}

static int compare_runs(const void *first, const void *second)
{
    const struct group_run *a = first, *b = second;
    int order = compare_owners(a, b);
    return order ? order : COMPARE(a->span.from_ns, b->span.from_ns);
}

static void merge(struct group_run *run, const struct group_run *later, struct analysis *analysis)
{
    struct span both = span_clip(later->span, run->span);
    struct kernel_sums *kernel = &analysis->kernels.items[run->kernel];
    analysis->accounts.all.items[run->account].seconds -= span_seconds(both);
    kernel->seconds -= span_seconds(both);
    kernel->overlap_s += span_seconds(both);
    kernel->measured_s -= ns_to_s(span_overlap_ns(both, run->measured));
    run->span.until_ns = MAX(run->span.until_ns, later->span.until_ns);
}

void group_overlap_subtract(struct group_overlap *overlap, struct analysis *analysis,
                            int64_t complete_until_ns)
{
    VEC_SORT(&overlap->runs, compare_runs);
    struct group_run *runs = overlap->runs.items;
    size_t kept = 0;
    for (size_t i = 0; i < overlap->runs.count;) {
        struct group_run run = runs[i++];
        while (i < overlap->runs.count && compare_owners(&run, &runs[i]) == 0 &&
               runs[i].span.from_ns < run.span.until_ns)
            merge(&run, &runs[i++], analysis);
        if (run.span.until_ns > complete_until_ns)
            runs[kept++] = run;
    }
    overlap->runs.count = kept;
}

void group_overlap_free(struct group_overlap *overlap)
{
    VEC_FREE(&overlap->runs);
}
