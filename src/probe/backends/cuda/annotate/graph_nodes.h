/* The annotations of graph nodes, by CUPTI's IDs. All the work of a graph shares one launch, so
 * only its nodes tell it apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether any node has an annotation. Until one has, nodes without one need not be passed on. */
bool graph_nodes_are_annotated(void);
/* A clone is first created, and then cloned. `annotation` may be 0. */
void graph_nodes_on_created(uint64_t node, uint32_t annotation);
void graph_nodes_on_cloned(uint64_t node, uint64_t original);
/* For the node of an activity record. Returns 0 if it has none. */
uint32_t graph_nodes_find(uint64_t node);
void graph_nodes_forget(void);
