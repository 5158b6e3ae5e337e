/* Tracing costs the host a little for each launch. That delays the GPU only where it waits for the
 * host, so the cost counts only as far as gaps nearby show it. A graph's kernels are paid for when
 * the graph is launched, and so in the gap before them. */
#include "attribute/tracing/tracing_cost.h"

#define GRAPH_NODE_COST_NS 1000
#define QUEUED_GAP_NS 1500        /* between kernels, even if the host is far ahead */
#define MAX_OWED_NS 100000        /* a host that is further ahead than this delays nothing */
#define PAUSE_NS (20 * NS_PER_MS) /* a longer gap is not the wait for a launch */

void tracing_cost_add(struct tracing_cost *cost, const struct launch_event *launch)
{
    const struct launch_config *config = &launch->site->config;
    int64_t from_ns = launch->clipped.from_ns, until_ns = launch->clipped.until_ns;
    /* The costs are CUPTI's, so launches that the probe timed itself do not count. */
    if (!launch->in_range || config->flags & SITE_GROUP || config->device == UNKNOWN_DEVICE ||
        launch->activity.correlation & OWN_CORRELATIONS)
        return;
    if (launch_is_of_tool(config)) { /* a pause of --dither is no wait for the host */
        cost->busy_until_ns = MAX(cost->busy_until_ns, until_ns);
        return;
    }
    int64_t gap_ns = MAX(from_ns - cost->busy_until_ns, 0);
    if (!cost->busy_until_ns || gap_ns > PAUSE_NS)
        gap_ns = cost->owed_ns = cost->gap_ns = 0;
    cost->active_s += ns_to_s(gap_ns + MAX(until_ns - MAX(from_ns, cost->busy_until_ns), 0));
    cost->busy_until_ns = MAX(cost->busy_until_ns, until_ns);

    bool in_graph = config->flags & SITE_IN_GRAPH;
    int64_t waited_ns = MAX(gap_ns - QUEUED_GAP_NS, 0);
    cost->owed_ns = MIN(cost->owed_ns + (in_graph ? 0 : LAUNCH_COST_NS), MAX_OWED_NS);
    int64_t lost_ns = MIN(waited_ns, cost->owed_ns);
    cost->owed_ns -= lost_ns;
    cost->gap_ns = in_graph ? MAX(cost->gap_ns, waited_ns - lost_ns) : 0;
    int64_t node_ns = MIN(cost->gap_ns, GRAPH_NODE_COST_NS);
    cost->gap_ns -= node_ns;
    cost->lost_s += ns_to_s(lost_ns + node_ns);
}
