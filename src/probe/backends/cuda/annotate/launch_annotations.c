#include "probe/backends/cuda/annotate/launch_annotations.h"

#include <stdio.h>

#include "base/hash.h"
#include "probe/backend.h"
#include "probe/backends/cuda/annotate/graph_nodes.h"
#include "probe/backends/cuda/annotate/recent_map.h"
#include "probe/backends/cuda/cupti_api.h"
#include "probe/device/annotations.h"
#include "probe/support/environment.h"
#include "probe/thread_state.h"
#include "trace/annotations.h"

static struct recent_map of_functions, of_calls;

THREAD_PART(uint32_t, annotation_of_call, NULL); /* during a launch, which may be captured */

static CUfunction function_of(CUpti_CallbackId id, const void *parameters)
{
    switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
        return ((const cuLaunchKernel_params *)parameters)->f;
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
        return ((const cuLaunchKernelEx_params *)parameters)->f;
    default:
        return NULL;
    }
}

void launch_annotations_on_call(CUpti_CallbackId id, const CUpti_CallbackData *call)
{
    struct thread_state *thread = of_functions.in_use ? thread_state_peek() : NULL;
    if (!thread)
        return;
    CUfunction function =
        call->callbackSite == CUPTI_API_ENTER ? function_of(id, call->functionParams) : NULL;
    uint32_t annotation = function ? recent_map_get(&of_functions, (uintptr_t)function) : 0;
    *annotation_of_call(thread) = annotation;
    recent_map_put(&of_calls, call->correlationId, annotation);
}

static uint64_t id_of(CUgraphNode node)
{
    uint64_t id = 0;
    return cupti.graph_node_id(node, &id) == CUPTI_SUCCESS ? id : 0;
}

static uint32_t annotation_of_new_node(void)
{
    struct thread_state *thread = thread_state_peek();
    uint32_t annotation = thread ? *annotation_of_call(thread) : 0;
    return annotation ? annotation : annotation_of_current_operation();
}

void launch_annotations_on_node(CUpti_CallbackId id, const CUpti_GraphData *graph)
{
    bool created = id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED;
    uint32_t annotation = created ? annotation_of_new_node() : 0;
    uint64_t node = annotation || graph_nodes_are_annotated() ? id_of(graph->node) : 0;
    if (node && created)
        graph_nodes_on_created(node, annotation);
    else if (node)
        graph_nodes_on_cloned(node, id_of(graph->originalNode));
}

uint32_t launch_annotations_find(uint32_t correlation, uint64_t node)
{
    return node ? graph_nodes_find(node) : recent_map_get(&of_calls, correlation);
}

void launch_annotations_forget(void)
{
    recent_map_clear(&of_calls);
    graph_nodes_forget();
}

/* What `record --triton` calls for each kernel that is loaded. */
EXPORTED void ergtrace_probe_describe_kernel(CUfunction function, const char *description);

void ergtrace_probe_describe_kernel(CUfunction function, const char *description)
{
    if (!cupti_is_ours())
        return;
    /* Configurations may differ only in what is cut off, so a hash of the whole takes its place. */
    char text[MAX_ANNOTATION_BYTES + 1];
    if (snprintf(text, sizeof text, ANNOTATION_TRITON "%s", description) >= (int)sizeof text) {
        const size_t room = sizeof "\thash=12345678";
        char *last_field = memrchr(text, '\t', sizeof text - room);
        if (last_field)
            snprintf(last_field, room, "\thash=%08x",
                     (uint32_t)hash_bytes(description, strlen(description)));
    }
    recent_map_put(&of_functions, (uintptr_t)function, annotation_number(text));
    backends_mark_launches();
}
