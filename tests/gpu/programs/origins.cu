// One kernel with a planted hot line, launched from two callers, three to one. Tests find its lines
// by the comments.
#include <cstdlib>

__device__ __forceinline__ float polish(float x)
{
#pragma unroll
    for (int i = 0; i < 400; i++)
        x = x * 0.999F + 0.25F; // hot line
    return x;
}

__device__ __noinline__ float apart(float x)
{
    return x * x - 1; // not inlined
}

extern "C" __global__ void refine(float *values)
{
    float x = values[blockIdx.x * blockDim.x + threadIdx.x];
    for (int round = 0; round < 20; round++)
        x = polish(x); // inlined here
    values[blockIdx.x * blockDim.x + threadIdx.x] = apart(x) * 1e-6F;
}

extern "C" __global__ void second(float *values)
{
    values[0] = polish(values[1]); // and here
}

static const int blocks = 2048, threads = 256;
static volatile int after; // prevents tail calls

__attribute__((noinline)) void often(float *values)
{
    for (volatile int i = 0; i < 3; i = i + 1)
        refine<<<blocks, threads>>>(values); // launch
}

__attribute__((noinline)) void seldom(float *values)
{
    refine<<<blocks, threads>>>(values);
    after = 1;
}

int main(int argc, char **argv)
{
    float *values;
    cudaMalloc(&values, blocks * threads * sizeof *values);
    cudaMemset(values, 0, blocks * threads * sizeof *values);
    for (long turn = 0; turn < (argc > 1 ? atol(argv[1]) : 1); turn++) {
        often(values);
        seldom(values);
    }
    return cudaDeviceSynchronize();
}
