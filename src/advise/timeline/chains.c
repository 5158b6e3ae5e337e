#include "advise/timeline/chains.h"

#define MAX_LINK_GAP_NS NS_PER_MS /* after a longer gap, the host has moved on to other code */
#define MAX_DISTINCT_CHAINS 10000

static void count_distinct(struct chains *chains, const struct chain *chain, double seconds)
{
    size_t size = chain->length * sizeof *chain->kernels;
    uint32_t index = chains->distinct.count < MAX_DISTINCT_CHAINS
                         ? intern_bytes(&chains->keys, chain->kernels, size)
                         : intern_find(&chains->keys, chain->kernels, size);
    if (index == INTERN_ABSENT)
        return;
    if (index == chains->distinct.count)
        VEC_PUSH(&chains->distinct, (struct chain_sums){*chain});
    chains->distinct.items[index].count++;
    chains->distinct.items[index].seconds += seconds;
}

/* The fused kernel reads and writes memory once, and so takes about as long as the longest link. */
static void close_chain(gpu_event_vec *links, struct chains *chains, struct kernel_facts *kernels)
{
    struct chain chain = {0};
    const struct gpu_event *longest = links->items;
    bool is_one_kernel = true;
    VEC_EACH (link, links) {
        chain.kernels[chain.length++] = link->kernel;
        longest = span_seconds(link->span) > span_seconds(longest->span) ? link : longest;
        is_one_kernel &= link->kernel == links->items[0].kernel;
    }
    /* A repeated kernel is a loop over tensors or over iterations, and not an expression. */
    if (!is_one_kernel) {
        double seconds = 0;
        VEC_EACH (link, links) {
            seconds += span_seconds(link->span);
            kernels[link->kernel].chained_s += span_seconds(link->span);
            kernels[link->kernel].fusable_s += link == longest ? 0 : span_seconds(link->span);
            blame_add(&chains->blame, link->place, span_seconds(link->span));
        }
        chains->count++;
        chains->launches += chain.length;
        count_distinct(chains, &chain, seconds);
    }
    links->count = 0;
}

void chain_tracker_add(struct chain_tracker *tracker, struct chains *chains,
                       struct kernel_facts *kernels, const struct gpu_event *launch)
{
    const uint32_t key[] = {launch->process, launch->stream};
    uint32_t stream = intern_bytes(&tracker->streams, key, sizeof key);
    VEC_EXTEND(&tracker->open, (size_t)stream + 1);
    gpu_event_vec *links = &tracker->open.items[stream];
    bool is_fusable = kernels[launch->kernel].is_fusable;
    if (links->count && (!is_fusable || links->count == MAX_CHAIN_LENGTH ||
                         launch->span.from_ns - VEC_LAST(links)->span.until_ns > MAX_LINK_GAP_NS))
        close_chain(links, chains, kernels);
    if (is_fusable)
        VEC_PUSH(links, *launch);
}

void chain_tracker_end(struct chain_tracker *tracker, struct chains *chains,
                       struct kernel_facts *kernels)
{
    VEC_EACH (links, &tracker->open) {
        close_chain(links, chains, kernels);
        VEC_FREE(links);
    }
    VEC_FREE(&tracker->open);
    intern_free(&tracker->streams);
}

void chains_free(struct chains *chains)
{
    blame_free(&chains->blame);
    intern_free(&chains->keys);
    VEC_FREE(&chains->distinct);
}
