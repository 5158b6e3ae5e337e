/* What the files of the OpenCL probe share. A call goes from the program to a generated wrapper,
 * to `opencl_next`, which hides what the probe has changed, and to `opencl_vendor`. */
#pragma once

#include "probe/device/timed_commands.h"
#include "wrappers/opencl.h"

extern union opencl_functions opencl_vendor;

struct opencl_queue {
    struct device *device; /* NULL if its work cannot be followed */
    uint32_t stream;
    bool hides_profiling; /* which the program did not ask for */
    size_t property_count;
    cl_queue_properties properties[]; /* as the program gave them */
};

/* NULL for a handle that is no queue. */
struct opencl_queue *opencl_queue_of(cl_command_queue queue);
struct device *opencl_device_of(cl_device_id device);

/* Both install their replacement functions in `opencl_next`. */
void opencl_override_queues(void);
void opencl_override_events(void);

extern const struct api_hook opencl_work_hook;
/* Hooks that add details to --api=full which no argument holds, such as build logs. */
extern const struct named_hook opencl_explanations[];
extern const size_t opencl_explanation_count;

const char *opencl_kernel_name(cl_kernel kernel);
/* Returns a query's answer by the conventions of clGet*Info(). */
cl_int opencl_answer(const void *answer, size_t answer_size, size_t size, void *value,
                     size_t *size_out);
