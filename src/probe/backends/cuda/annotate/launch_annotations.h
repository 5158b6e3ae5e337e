/* Carries an annotation from the call that launches work, or adds it to a graph, to its records. */
#pragma once

#include <cupti.h>

/* For the entry and the exit of each of the driver's launch functions. */
void launch_annotations_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call);
/* For CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED and _CLONED. */
void launch_annotations_on_node(CUpti_CallbackId id, const CUpti_GraphData *graph);
/* The annotation of an activity record, or 0. Outside a graph, its node is 0. */
uint32_t launch_annotations_find(uint32_t correlation, uint64_t node);
/* Call this after CUPTI was detached, since it may then use the same IDs again. */
void launch_annotations_forget(void);
