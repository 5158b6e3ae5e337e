/* A node passes its annotation on to its clones, among them those of executable graphs.
 *
 * Instantiation also moves the nodes of child graphs, such as cuBLAS's, into their parent, and no
 * callback gives their new IDs. Driver 580 numbers them after the parent's nodes, in the order of
 * cloning, and then creates a node of its own with the next number. That is undocumented, and
 * another numbering might shift the parent's nodes too. So a graph with children has no annotations
 * unless that last number comes as expected. */
#include "probe/backends/cuda/annotate/graph_nodes.h"

#include <stdlib.h>

#include "probe/backends/cuda/annotate/recent_map.h"
#include "probe/thread_state.h"

/* An ID is the graph's ID, and then 32 bits that count its nodes. */
#define GRAPH_OF(node) ((node) & ~(uint64_t)UINT32_MAX)

enum numbering {
    NUMBERING_UNKNOWN = 1,
    NUMBERING_CONFIRMED,
};

/* The nodes that a thread has cloned without a break. A child's come before their parent node. */
struct cloning {
    struct clone {
        uint64_t node;
        uint32_t annotation;
    } * clones;
    size_t count, capacity;
    unsigned created; /* since the last clone */
};

static void forget_clones(void *part)
{
    struct cloning *cloning = part;
    free(cloning->clones);
    *cloning = (struct cloning){0};
}

THREAD_PART(struct cloning, cloning_of, forget_clones);

static struct recent_map annotations, numberings;

bool graph_nodes_are_annotated(void)
{
    return annotations.in_use;
}

/* The order in which the children of children are moved is not known. */
static bool has_grandchildren(const struct cloning *cloning, uint64_t parent)
{
    for (size_t i = 0; i + 1 < cloning->count; i++) {
        uint64_t graph = GRAPH_OF(cloning->clones[i].node);
        uint64_t next = GRAPH_OF(cloning->clones[i + 1].node);
        if (graph != next && graph != parent && next != parent)
            return true;
    }
    return false;
}

static void move_children(const struct cloning *cloning, uint64_t last_of_parent)
{
    uint64_t parent = GRAPH_OF(last_of_parent), node = last_of_parent;
    recent_map_put(&numberings, parent, NUMBERING_CONFIRMED);
    if (has_grandchildren(cloning, parent))
        return;
    for (size_t i = 0; i < cloning->count; i++)
        if (GRAPH_OF(cloning->clones[i].node) != parent)
            recent_map_put(&annotations, ++node, cloning->clones[i].annotation);
}

void graph_nodes_on_created(uint64_t node, uint32_t annotation)
{
    recent_map_put(&annotations, node, annotation);
    struct thread_state *thread = thread_state_peek();
    struct cloning *cloning = thread ? cloning_of(thread) : NULL;
    if (!cloning || !cloning->count)
        return;
    cloning->created++;
    uint64_t last = cloning->clones[cloning->count - 1].node;
    if (node == GRAPH_OF(last) + cloning->count && node > last + 1)
        move_children(cloning, last);
}

static void add_clone(struct cloning *cloning, struct clone clone)
{
    if (cloning->count == cloning->capacity) {
        size_t capacity = 2 * cloning->capacity + 64;
        struct clone *clones = realloc(cloning->clones, capacity * sizeof *clones);
        if (!clones)
            return; /* the numbering then stays unknown */
        cloning->clones = clones;
        cloning->capacity = capacity;
    }
    cloning->clones[cloning->count++] = clone;
}

void graph_nodes_on_cloned(uint64_t node, uint64_t original)
{
    struct thread_state *thread = thread_state_get();
    if (!thread)
        return;
    struct clone clone = {node, recent_map_get(&annotations, original)};
    recent_map_put(&annotations, node, clone.annotation);
    struct cloning *cloning = cloning_of(thread);
    if (cloning->created > 1)
        cloning->count = 0;
    cloning->created = 0;
    if (cloning->count && GRAPH_OF(cloning->clones[cloning->count - 1].node) != GRAPH_OF(node))
        recent_map_put(&numberings, GRAPH_OF(node), NUMBERING_UNKNOWN);
    add_clone(cloning, clone);
}

uint32_t graph_nodes_find(uint64_t node)
{
    return recent_map_get(&numberings, GRAPH_OF(node)) == NUMBERING_UNKNOWN
               ? 0
               : recent_map_get(&annotations, node);
}

void graph_nodes_forget(void)
{
    recent_map_clear(&annotations);
    recent_map_clear(&numberings);
}
