/* Runs a kernel, a copy or a memset on the fake GPU. */
#include "fakes/cuda/driver.h"

#define COPY_NS 5000
#define MEMSET_NS 2000

static void run_kernel(const CUDA_KERNEL_NODE_PARAMS *kernel, CUstream stream, uint64_t node)
{
    const char *name = (const char *)kernel->func;
    if (hammer_run(name, kernel->kernelParams[0], kernel->gridDimX))
        return;
    struct fake_run run = kernel_of(kernel->func)->run(kernel->kernelParams, kernel->gridDimX);
    if (run.end == FAKE_FAULTS)
        current_context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    else if (run.end == FAKE_HANGS)
        stream_hang(stream);
    else
        stream_enqueue(stream,
                       (struct fake_work){name, 0, run.duration_ns, .node = node,
                                          .blocks = kernel->gridDimX, .threads = kernel->blockDimX,
                                          .watts = run.watts});
}

static void run_transfer(const struct command *command, CUstream stream, uint64_t node)
{
    bool copies = command->type == CU_GRAPH_NODE_TYPE_MEMCPY;
    if (command->to && copies)
        memcpy(fake_pointer(command->to), fake_pointer(command->from), command->bytes);
    else if (command->to)
        memset(fake_pointer(command->to), command->value, command->bytes);
    stream_enqueue(stream,
                   (struct fake_work){copies ? "copy" : "memset", 0, copies ? COPY_NS : MEMSET_NS,
                                      .node = node, .bytes = command->bytes});
}

void command_run(const struct command *command, CUstream stream, uint64_t node)
{
    if (context_fault() != CUDA_SUCCESS)
        return;
    if (command->type == CU_GRAPH_NODE_TYPE_KERNEL)
        run_kernel(&command->kernel, stream, node);
    if (command->type == CU_GRAPH_NODE_TYPE_MEMCPY || command->type == CU_GRAPH_NODE_TYPE_MEMSET)
        run_transfer(command, stream, node);
}

/* A fault shows only in later calls. */
CUresult command_submit(const struct command *command, CUstream stream)
{
    if (!stream_capture(stream, command))
        command_run(command, stream, 0);
    return CUDA_SUCCESS;
}
