// A small solver to record: a reaction heats a plate, and the heat diffuses. The program does not
// use ergtrace's API. Each step launches three kernels of about 0.1 ms. Every tenth step also sums
// the plate's heat.
//
//     ergtrace record --dither -- build/examples/heat [STEPS]
#include <cstdio>
#include <cstdlib>
#include <utility>

constexpr int SIDE = 6144, CELLS = SIDE * SIDE, BLOCK = 256;

__global__ void ignite(float *plate)
{
    unsigned cell = blockIdx.x * BLOCK + threadIdx.x;
    plate[cell] = 1 + __sinf(cell * 0.37F) / 2;
}

// Memory-bound.
__global__ void diffuse(const float *plate, float *next)
{
    int cell = blockIdx.x * BLOCK + threadIdx.x;
    if (cell >= SIDE && cell < CELLS - SIDE)
        next[cell] = 0.6F * plate[cell] + 0.1F * (plate[cell - 1] + plate[cell + 1] +
                                                  plate[cell - SIDE] + plate[cell + SIDE]);
}

// Compute-bound: a stiff reaction, in a band of the plate.
__global__ void react(float *band)
{
    unsigned cell = blockIdx.x * BLOCK + threadIdx.x;
    double fuel = 0.3 + 0.1 * __sinf(band[cell] + cell);
    for (int substep = 0; substep < 600; substep++)
        fuel = 3.9 * fuel * (1 - fuel);
    band[cell] += 1e-3F * float(fuel);
}

// Latency-bound: one block walks along the edges, while the rest of the GPU waits.
__global__ void cool_edges(float *plate)
{
    for (int pass = 0; pass < 8; pass++)
        for (int row = threadIdx.x; row < SIDE; row += BLOCK)
            atomicExch(&plate[row * SIDE], 0.9F * __ldcv(&plate[row * SIDE + 1]));
}

__global__ void total_heat(const float *plate, double *total)
{
    float sum = 0;
    for (int cell = blockIdx.x * BLOCK + threadIdx.x; cell < CELLS; cell += gridDim.x * BLOCK)
        sum += plate[cell];
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0U, sum, distance);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, double(sum));
}

static void check(cudaError_t result)
{
    if (result == cudaSuccess)
        return;
    std::fprintf(stderr, "heat: %s\n", cudaGetErrorString(result));
    std::exit(1);
}

int main(int argc, char **argv)
{
    long steps = argc > 1 ? std::strtol(argv[1], nullptr, 10) : 25000;
    float *plate, *next;
    double *device_total, total = 0;
    check(cudaMalloc(&plate, CELLS * sizeof *plate));
    check(cudaMalloc(&next, CELLS * sizeof *next));
    check(cudaMalloc(&device_total, sizeof total));
    ignite<<<CELLS / BLOCK, BLOCK>>>(plate);
    ignite<<<CELLS / BLOCK, BLOCK>>>(next);

    for (long step = 1; step <= steps; step++) {
        diffuse<<<CELLS / BLOCK, BLOCK>>>(plate, next);
        std::swap(plate, next);
        react<<<CELLS / BLOCK / 32, BLOCK>>>(plate + CELLS / 2);
        cool_edges<<<1, BLOCK>>>(plate);
        if (step % 10 == 0) {
            check(cudaMemsetAsync(device_total, 0, sizeof total));
            total_heat<<<1024, BLOCK>>>(plate, device_total);
        }
    }
    check(cudaMemcpy(&total, device_total, sizeof total, cudaMemcpyDeviceToHost));
    std::printf("mean temperature after %ld steps: %.4f\n", steps, total / CELLS);
}
