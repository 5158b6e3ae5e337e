/* Runs a jitted function as XLA does: it registers the titles, builds a graph inside a range for
 * each thunk, and then launches only the graph. The titles are those of JAX 0.11. */
#include <cuda.h>
#include <nvtx3/nvToolsExt.h>
#include <stdint.h>

#define STEPS 5

static nvtxDomainHandle_t domain;
static CUgraph graph;
static CUgraphNode last;
static uint32_t rounds[16] = {1000};
static void *parameters[] = {rounds};

static void push(const char *title, const char *instruction)
{
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_REGISTERED};
    event.message.registered = nvtxDomainRegisterStringA(domain, title);
    nvtxDomainRegisterStringA(domain, instruction);
    nvtxDomainRangePushEx(domain, &event);
}

static void launch(const char *kernel, CUstream stream)
{
    cuLaunchKernel((CUfunction)kernel, 1, 1, 1, 128, 1, 1, 0, stream, parameters, NULL);
}

static void add_fusion(const char *title, const char *instruction, const char *kernel)
{
    push(title, instruction);
    CUDA_KERNEL_NODE_PARAMS node = {(CUfunction)kernel, 1, 1, 1, 128, 1, 1, 0, parameters};
    cuGraphAddKernelNode(&last, graph, &last, last != NULL, &node);
    nvtxDomainRangePop(domain);
}

/* A call of cuBLAS is captured as a child graph. */
static void add_product(const char *title, CUstream stream)
{
    CUgraph child;
    push(title, "");
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    nvtxRangePushA("cublasLtMatmul");
    nvtxRangePop();
    launch("nvjet", stream);
    launch("splitKreduce", stream);
    cuStreamEndCapture(stream, &child);
    cuGraphAddChildGraphNode(&last, graph, &last, last != NULL, child);
    cuGraphDestroy(child);
    nvtxDomainRangePop(domain);
}

static CUgraphExec build_graph(CUstream stream)
{
    CUgraphExec executable;
    cuGraphCreate(&graph, 0);
    add_product("Thunk:#name=jit(f)/up/dot_general,hlo_op=custom-call.1,unique_hlo_op_id=1#",
                stream);
    add_fusion("Thunk:#name=jit(f)/up/add,hlo_op=loop_add_fusion,unique_hlo_op_id=2#",
               "loop_add_fusion = f32[8]{0} fusion(x), metadata={op_name=\"jit(f)/other/add\"}",
               "loop_add_fusion");
    add_product("Thunk:#name=jit(f)/down/dot_general,hlo_op=custom-call.2,unique_hlo_op_id=3#",
                stream);
    add_fusion("Thunk:#name=jit(f)/down/add,hlo_op=loop_add_fusion.1,unique_hlo_op_id=4#", "",
               "loop_add_fusion");
    add_fusion("Thunk:#hlo_op=fusion.2,unique_hlo_op_id=5#",
               "fusion.2 = f32[8]{0} fusion(x), kind=kCustom, "
               "metadata={op_name=\"jit(f)/softmax/div\" scheduling_name=\"fusion.2\"}",
               "fusion_2");
    add_fusion("Thunk:#name=jit(f),hlo_op=loop_add_fusion.2,unique_hlo_op_id=9#",
               "loop_add_fusion.2 = f32[8]{0} fusion(x), metadata={op_name=\"jit(f)/adam/add\"}",
               "loop_add_fusion_2");
    add_fusion("Thunk:#hlo_op=copy.3,unique_hlo_op_id=6#",
               "copy.31 = f32[8]{0} copy(x), metadata={op_name=\"jit(f)/other/copy\"}", "copy_3");
    cuGraphInstantiateWithFlags(&executable, graph, 0);
    return executable;
}

int main(void)
{
    CUcontext context;
    CUstream stream;
    CUgraphExec executable = NULL;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING);
    domain = nvtxDomainCreateA("TSL");
    for (int step = 0; step < STEPS; step++) {
        push("XlaModule:#hlo_module=jit_f,program_id=7#", "jit_f");
        executable = executable ? executable : build_graph(stream);
        push("Thunk:#hlo_op=command_buffer#", "");
        cuGraphLaunch(executable, stream);
        nvtxDomainRangePop(domain);
        push("Thunk:#name=jit(f)/sort,hlo_op=sort.4,unique_hlo_op_id=8#", "");
        launch("sort_4", stream);
        nvtxDomainRangePop(domain);
        nvtxDomainRangePop(domain);
    }
    return cuCtxSynchronize() != CUDA_SUCCESS;
}
