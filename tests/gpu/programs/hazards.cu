// Launches in every way that a tracer or a pause could disturb, checks the results, and prints how
// often each kernel ran. It is built with per-thread default streams.
#include <chrono>
#include <cooperative_groups.h>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

constexpr int TURNS = 4000, THREADS = 4, GRAPH_NODES = 20, GRAPH_REPLAYS = 200, CAPTURES = 5;

__device__ void run_briefly()
{
    for (long long began = clock64(); clock64() - began < 40000;) {
    }
}

__device__ void count(unsigned *counter)
{
    run_briefly();
    if (blockIdx.x + threadIdx.x == 0)
        ++*counter; // not atomic: only the stream's order keeps it right
}

extern "C" __global__ void on_thread(unsigned *counter)
{
    count(counter);
}

extern "C" __global__ void in_graph(unsigned *counter)
{
    count(counter);
}

extern "C" __global__ void cooperative(unsigned *counter)
{
    cooperative_groups::this_grid().sync();
    count(counter);
}

extern "C" __global__ void dependent(unsigned *counter)
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    cudaGridDependencySynchronize();
#endif
    count(counter);
}

static void check(cudaError_t result)
{
    if (result == cudaSuccess)
        return;
    std::fprintf(stderr, "hazards: %s\n", cudaGetErrorString(result));
    std::exit(1);
}

static void run_threads(unsigned *counter)
{
    for (int turn = 0; turn < TURNS; turn++)
        on_thread<<<8, 64>>>(counter);
    check(cudaStreamSynchronize(cudaStreamPerThread));
}

// Captures while the other threads launch.
static void run_graphs(unsigned *counter)
{
    for (int capture = 0; capture < CAPTURES; capture++) {
        cudaGraph_t graph;
        cudaGraphExec_t runnable;
        check(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeThreadLocal));
        for (int node = 0; node < GRAPH_NODES; node++) {
            in_graph<<<8, 64>>>(counter);
            std::this_thread::sleep_for(std::chrono::milliseconds(1));
        }
        check(cudaStreamEndCapture(cudaStreamPerThread, &graph));
        size_t nodes;
        check(cudaGraphGetNodes(graph, nullptr, &nodes));
        check(nodes == GRAPH_NODES ? cudaSuccess : cudaErrorInvalidValue);
        check(cudaGraphInstantiate(&runnable, graph));
        for (int replay = 0; replay < GRAPH_REPLAYS; replay++)
            check(cudaGraphLaunch(runnable, cudaStreamPerThread));
    }
}

static void run_special_launches(unsigned *counters)
{
    cudaDeviceProp device;
    check(cudaGetDeviceProperties(&device, 0));
    void *arguments[] = {&counters};
    for (int turn = 0; turn < TURNS; turn++)
        check(cudaLaunchCooperativeKernel(reinterpret_cast<void *>(cooperative),
                                          device.multiProcessorCount, 1024, arguments));
    cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
    early.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {8, 64, 0, cudaStreamPerThread, &early, device.major >= 9};
    for (int turn = 0; turn < TURNS; turn++)
        check(cudaLaunchKernelEx(&config, dependent, counters + 1));
}

int main()
{
    unsigned *counters, counted[3 + THREADS], by_threads = 0;
    check(cudaMalloc(&counters, sizeof counted));
    check(cudaMemset(counters, 0, sizeof counted));
    check(cudaDeviceSynchronize());
    std::vector<std::thread> threads;
    for (int i = 0; i < THREADS; i++)
        threads.emplace_back(run_threads, counters + 3 + i);
    run_graphs(counters);
    run_special_launches(counters + 1);
    for (std::thread &thread : threads)
        thread.join();
    check(cudaMemcpy(counted, counters, sizeof counted, cudaMemcpyDeviceToHost));
    for (int i = 0; i < THREADS; i++)
        by_threads += counted[3 + i];
    std::printf("in_graph %u\ncooperative %u\ndependent %u\non_thread %u\n", counted[0], counted[1],
                counted[2], by_threads);
}
