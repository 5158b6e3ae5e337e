/* Events have times only on a queue with profiling, so the probe enables it on every queue. If the
 * program did not ask for it, queries answer as if it were off. */
#include "probe/backends/opencl/opencl.h"
#include "probe/device/handle_map.h"

#define MAX_PROPERTIES 64

static struct handles queues;

/* An entry stays until its address serves another queue, since events outlive their queue. */
static struct opencl_queue *remember(cl_command_queue handle, bool hides_profiling,
                                     const cl_queue_properties *properties, size_t count)
{
    cl_device_id device;
    if (opencl_vendor.clGetCommandQueueInfo(handle, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device,
                                            NULL) != CL_SUCCESS)
        return NULL;
    int saved_errno = errno;
    free(handles_remove(&queues, handle));
    struct opencl_queue *queue = malloc(sizeof *queue + count * sizeof *properties);
    if (queue) {
        *queue = (struct opencl_queue){opencl_device_of(device), commands_new_stream(),
                                       hides_profiling, count};
        if (count)
            memcpy(queue->properties, properties, count * sizeof *properties);
        handles_put(&queues, handle, queue);
    }
    errno = saved_errno;
    return queue;
}

struct opencl_queue *opencl_queue_of(cl_command_queue queue)
{
    struct opencl_queue *known = handles_get(&queues, queue);
    return known || !queue ? known : remember(queue, false, NULL, 0);
}

static cl_command_queue create(cl_context context, cl_device_id device,
                               cl_command_queue_properties properties, cl_int *status)
{
    bool asked = properties & CL_QUEUE_PROFILING_ENABLE;
    cl_command_queue queue =
        asked ? NULL
              : opencl_vendor.clCreateCommandQueue(context, device,
                                                   properties | CL_QUEUE_PROFILING_ENABLE, status);
    bool hides_profiling = queue;
    if (!queue)
        queue = opencl_vendor.clCreateCommandQueue(context, device, properties, status);
    if (queue)
        remember(queue, hides_profiling, NULL, 0);
    return queue;
}

/* Copies the properties and enables profiling. Returns false if the original list should be
 * used. */
static bool add_profiling(const cl_queue_properties *given, size_t pairs, cl_queue_properties *list)
{
    size_t at = pairs;
    for (size_t i = 0; i < pairs; i++) {
        list[2 * i] = given[2 * i];
        list[2 * i + 1] = given[2 * i + 1];
        at = given[2 * i] == CL_QUEUE_PROPERTIES ? i : at;
    }
    bool stays = list[2 * at + 1] & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE);
    list[2 * at] = CL_QUEUE_PROPERTIES;
    list[2 * at + 1] |= CL_QUEUE_PROFILING_ENABLE;
    return !stays;
}

static cl_command_queue create_by(__typeof__(clCreateCommandQueueWithProperties) *vendors,
                                  cl_context context, cl_device_id device,
                                  const cl_queue_properties *properties, cl_int *status)
{
    size_t pairs = 0;
    while (properties && properties[2 * pairs])
        pairs++;
    cl_queue_properties list[2 * MAX_PROPERTIES + 3] = {0};
    cl_command_queue queue = pairs <= MAX_PROPERTIES && add_profiling(properties, pairs, list)
                                 ? vendors(context, device, list, status)
                                 : NULL;
    bool hides_profiling = queue;
    if (!queue)
        queue = vendors(context, device, properties, status);
    if (queue)
        remember(queue, hides_profiling, properties, properties ? 2 * pairs + 1 : 0);
    return queue;
}

static cl_command_queue create_with_properties(cl_context context, cl_device_id device,
                                               const cl_queue_properties *properties,
                                               cl_int *status)
{
    return create_by(opencl_vendor.clCreateCommandQueueWithProperties, context, device, properties,
                     status);
}

static cl_command_queue create_by_extension(cl_context context, cl_device_id device,
                                            const cl_queue_properties *properties, cl_int *status)
{
    return create_by(opencl_vendor.clCreateCommandQueueWithPropertiesKHR, context, device,
                     properties, status);
}

static cl_int get_info(cl_command_queue handle, cl_command_queue_info name, size_t size,
                       void *value, size_t *size_out)
{
    const struct opencl_queue *queue = handles_get(&queues, handle);
    bool hides = queue && queue->hides_profiling;
    if (hides && name == CL_QUEUE_PROPERTIES_ARRAY &&
        opencl_vendor.clGetCommandQueueInfo(handle, name, 0, NULL, &(size_t){0}) == CL_SUCCESS)
        return opencl_answer(queue->properties, queue->property_count * sizeof *queue->properties,
                             size, value, size_out);
    cl_int result = opencl_vendor.clGetCommandQueueInfo(handle, name, size, value, size_out);
    if (hides && name == CL_QUEUE_PROPERTIES && value && result == CL_SUCCESS)
        *(cl_command_queue_properties *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return result;
}

static cl_int get_profiling_info(cl_event event, cl_profiling_info name, size_t size, void *value,
                                 size_t *size_out)
{
    cl_command_queue handle = NULL;
    opencl_vendor.clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof(cl_command_queue), &handle,
                                 NULL);
    const struct opencl_queue *queue = handles_get(&queues, handle);
    return queue && queue->hides_profiling
               ? CL_PROFILING_INFO_NOT_AVAILABLE
               : opencl_vendor.clGetEventProfilingInfo(event, name, size, value, size_out);
}

void opencl_override_queues(void)
{
    opencl_next.clCreateCommandQueue = create;
    opencl_next.clCreateCommandQueueWithProperties = create_with_properties;
    opencl_next.clCreateCommandQueueWithPropertiesKHR = create_by_extension;
    opencl_next.clGetCommandQueueInfo = get_info;
    opencl_next.clGetEventProfilingInfo = get_profiling_info;
}
