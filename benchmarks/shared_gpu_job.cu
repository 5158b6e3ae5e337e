// shared_gpu_job hot|light|faint SIZE LAUNCHES BURST PAUSE_MS START_NS: a fixed amount of work for
// shared_gpu.py. It starts at that time of the monotonic clock, and pauses for about PAUSE_MS after
// every BURST launches. It prints when the work began and ended.
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>

constexpr int BLOCK = 256;
constexpr auto REST = std::chrono::milliseconds(700); // shows idle power while the context lives

extern "C" __global__ void fill(float *data, size_t count)
{
    for (size_t i = blockIdx.x * BLOCK + threadIdx.x; i < count; i += gridDim.x * BLOCK)
        data[i] = (unsigned)(i * 2654435761u) * 0x1p-32f;
}

// Streams memory through a few multiplications.
extern "C" __global__ void hot(const float4 *in, float4 *out)
{
    size_t i = (size_t)blockIdx.x * BLOCK + threadIdx.x;
    float4 v = in[i];
    for (int k = 0; k < 4; k++)
        v = {fmaf(v.x, v.y, -v.z), fmaf(v.y, v.z, -v.w), fmaf(v.z, v.w, v.x), fmaf(v.w, v.x, v.y)};
    out[i] = v;
}

// Keeps every multiprocessor busy with a chain of dependent operations.
extern "C" __global__ void light(float *data, int steps)
{
    float x = data[blockIdx.x * BLOCK + threadIdx.x];
#pragma unroll 16
    for (int k = 0; k < steps; k++)
        x = fmaf(x, x, -1.9f);
    if (x > 10)
        data[0] = x;
}

int main(int argc, char **argv)
{
    using clock = std::chrono::steady_clock;
    if (argc != 7)
        return 2;
    bool is_hot = !std::strcmp(argv[1], "hot"), is_faint = !std::strcmp(argv[1], "faint");
    long size = std::atol(argv[2]), launches = std::atol(argv[3]), burst = std::atol(argv[4]);
    std::minstd_rand random(size);
    std::uniform_real_distribution<double> pause_ms(0, 2 * std::atof(argv[5]));

    int multiprocessors = 0;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    size_t count = is_hot ? size << 18 : 1 << 20; // SIZE is MiB for `hot`, else steps
    float *data;
    if (cudaMalloc(&data, 2 * count * sizeof *data) != cudaSuccess)
        return 1;
    fill<<<1024, BLOCK>>>(data, count);
    cudaDeviceSynchronize();

    std::this_thread::sleep_until(clock::time_point(std::chrono::nanoseconds(std::atol(argv[6]))));
    clock::time_point began = clock::now();
    for (long i = 1; i <= launches; i++) {
        if (is_hot)
            hot<<<count / 4 / BLOCK, BLOCK>>>((float4 *)data, (float4 *)(data + count));
        else if (is_faint)
            light<<<multiprocessors, BLOCK / 2>>>(data, size);
        else
            light<<<2 * multiprocessors, BLOCK>>>(data, size);
        if (burst && i % burst == 0) {
            cudaDeviceSynchronize();
            std::this_thread::sleep_for(
                std::chrono::duration<double, std::milli>(pause_ms(random)));
        }
    }
    if (cudaDeviceSynchronize() != cudaSuccess)
        return 1;
    std::printf("%ld %ld\n", (long)began.time_since_epoch().count(),
                (long)clock::now().time_since_epoch().count());
    std::this_thread::sleep_for(REST);
}
