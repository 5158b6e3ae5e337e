/* The fake driver's graphs. A node can depend only on nodes that were added before it. */
#pragma once

#include "fakes/cuda/driver.h"

#define MAX_DEPENDENCIES 4

struct CUgraphNode_st {
    uint64_t id, original_id; /* of the node that it was cloned from, which may be gone */
    CUgraph owner, child;
    CUgraphNode dependencies[MAX_DEPENDENCIES];
    size_t dependency_count;
    struct command command; /* a kernel's parameters point into the node */
    void *parameters[FAKE_MAX_PARAMETERS];
    uint64_t arguments[FAKE_MAX_PARAMETERS][FAKE_MAX_PARAMETER_BYTES / sizeof(uint64_t)];
    bool listed, disabled; /* in an executable graph */
};

struct CUgraph_st {
    CUgraphNode *nodes;
    size_t count;
    uint64_t next_id; /* its own ID, and then 32 bits that count its nodes */
};

#pragma GCC visibility push(hidden)

CUresult graph_add(CUgraphNode *added, CUgraph graph, const CUgraphNode *dependencies, size_t count,
                   const struct command *command);
/* Unlike cuGraphClone, it copies any graph. */
CUgraph graph_copy(CUgraph graph);
/* `original` is NULL unless the node is a clone. */
void announce_node(CUgraphNode node, CUgraphNode original);
void node_set_command(CUgraphNode node, const struct command *command);

#pragma GCC visibility pop
