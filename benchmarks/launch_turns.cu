// For stopped_overhead.py. Each line of stdin is "eager COUNT", "graph COUNT" or "rebuilt COUNT",
// and is answered with the mean microseconds of a launch. "graph" replays a graph from the start of
// the program, and "rebuilt" one that is instantiated anew.
#include <sched.h>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <string>

#include "ergtrace.h"

constexpr int GRAPH_KERNELS = 4, WARM_UP = 50;

extern "C" __global__ void empty()
{
}

static cudaGraphExec_t build_graph(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < GRAPH_KERNELS; i++)
        empty<<<1, 1, 0, stream>>>();
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&executable, graph);
    cudaGraphDestroy(graph);
    return executable;
}

// All processes launch from one core, since cores differ by more than what is measured.
static void pin_to_last_core()
{
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    for (int core = 0; CPU_COUNT(&cores) > 1; core++)
        CPU_CLR(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

int main()
{
    using clock = std::chrono::steady_clock;
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaGraphExec_t first = build_graph(stream);
    pin_to_last_core();
    std::string kind;
    for (long count; std::cin >> kind >> count;) {
        cudaGraphExec_t graph = kind == "graph"     ? first
                                : kind == "rebuilt" ? build_graph(stream)
                                                    : nullptr;
        ergtrace_region_begin("turn"); // so that tracing also needs CUPTI's callbacks
        clock::time_point began;
        for (long i = -WARM_UP; i < count; i++) {
            if (i == 0 && cudaStreamSynchronize(stream) == cudaSuccess)
                began = clock::now();
            if (graph)
                cudaGraphLaunch(graph, stream);
            else
                empty<<<1, 1, 0, stream>>>();
        }
        if (cudaStreamSynchronize(stream) != cudaSuccess || cudaGetLastError() != cudaSuccess)
            return 1;
        std::chrono::duration<double, std::micro> took = clock::now() - began;
        ergtrace_region_end();
        if (kind == "rebuilt")
            cudaGraphExecDestroy(graph);
        std::printf("%.4f\n", took.count() / double(count));
        std::fflush(stdout);
    }
}
