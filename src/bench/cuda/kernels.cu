// The built-in kernels. Each loads one part of the GPU, on data that keeps bits toggling, so that
// together they span the range from idle power to the limit.
#include "bench/cuda/kernel_abi.h"

#define KERNEL extern "C" __global__ void __launch_bounds__(BENCH_BLOCK_THREADS)

namespace
{
constexpr int LANES = 8; // independent chains in a thread, which hide the latency

__device__ unsigned thread_id()
{
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ unsigned thread_count()
{
    return gridDim.x * blockDim.x;
}

__device__ unsigned scramble(unsigned bits)
{
    bits = (bits ^ (bits >> 16)) * 0x7feb352dU;
    bits = (bits ^ (bits >> 15)) * 0x846ca68bU;
    return bits ^ (bits >> 16);
}

// In [1, 2).
__device__ float random_float(unsigned seed)
{
    return __uint_as_float(0x3f800000U | scramble(seed) >> 9);
}

__device__ float4 *vector_at(const bench_arguments &arguments, unsigned index)
{
    return reinterpret_cast<float4 *>(arguments.data) + (index & (arguments.vectors - 1));
}

__device__ float4 *streamed(const bench_arguments &arguments, unsigned round)
{
    return vector_at(arguments, arguments.first + round * thread_count() + thread_id());
}

// The store almost never happens, but it stops the compiler from removing the work.
__device__ void keep(const bench_arguments &arguments, float result)
{
    if (result == -12345.678F)
        vector_at(arguments, 0)->x = 1.5F;
}

// The map x -> c - x * x is chaotic for such c, and stays within [-2, 2].
template <class Real> __device__ void iterate_chaos(const bench_arguments &arguments)
{
    Real x[LANES], sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = random_float(thread_id() * LANES + lane) - 1;
    for (unsigned round = 0; round < arguments.rounds; round++)
        for (int step = 0; step < 4; step++)
            for (Real &value : x)
                value = Real(1.9) - value * value;
    for (Real value : x)
        sum += value;
    keep(arguments, float(sum));
}

struct tiles {
    unsigned a[2], b[LANES];
    float c[LANES][4] = {};

    // Pairs of halves near +-1, with random signs and fractions.
    __device__ static unsigned halves(unsigned seed)
    {
        return (scramble(seed) & 0x87ff87ffU) | 0x38003800U;
    }

    __device__ tiles()
    {
        a[0] = halves(~thread_id());
        a[1] = halves(~thread_id() * 3);
        for (int lane = 0; lane < LANES; lane++)
            b[lane] = halves(thread_id() * LANES + lane);
    }

    __device__ void multiply()
    {
        for (int lane = 0; lane < LANES; lane++)
            asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
                         "{%4, %5}, {%6}, {%0, %1, %2, %3};"
                         : "+f"(c[lane][0]), "+f"(c[lane][1]), "+f"(c[lane][2]), "+f"(c[lane][3])
                         : "r"(a[lane & 1]), "r"(a[~lane & 1]), "r"(b[lane]));
    }

    __device__ float sum() const
    {
        float total = 0;
        for (const auto &tile : c)
            total += tile[0] + tile[1] + tile[2] + tile[3];
        return total;
    }
};

__device__ float sum_of(float4 vector)
{
    return vector.x + vector.y + vector.z + vector.w;
}
} // namespace

KERNEL fill(bench_arguments arguments)
{
    for (unsigned i = thread_id(); i < arguments.vectors; i += thread_count())
        *vector_at(arguments, i) = {random_float(4 * i), random_float(4 * i + 1),
                                    random_float(4 * i + 2), random_float(4 * i + 3)};
}

KERNEL fp32(bench_arguments arguments)
{
    iterate_chaos<float>(arguments);
}

KERNEL fp64(bench_arguments arguments)
{
    iterate_chaos<double>(arguments);
}

// The same work as fp32, for a grid that leaves most of the GPU idle.
KERNEL narrow(bench_arguments arguments)
{
    iterate_chaos<float>(arguments);
}

KERNEL integer(bench_arguments arguments)
{
    unsigned bits[LANES], mixed = 0;
    for (int lane = 0; lane < LANES; lane++)
        bits[lane] = thread_id() * LANES + lane;
    for (unsigned round = 0; round < arguments.rounds; round++)
        for (unsigned &value : bits)
            value = scramble(value) + round;
    for (unsigned value : bits)
        mixed ^= value;
    keep(arguments, __uint_as_float(mixed));
}

KERNEL special(bench_arguments arguments)
{
    float x = random_float(thread_id()), y = random_float(~thread_id());
    for (unsigned round = 0; round < arguments.rounds; round++) {
        x = __sinf(3.7F * x + 1);
        y = __cosf(3.9F * y);
    }
    keep(arguments, x + y);
}

KERNEL tensor(bench_arguments arguments)
{
    tiles work;
    for (unsigned round = 0; round < arguments.rounds; round++)
        work.multiply();
    keep(arguments, work.sum());
}

KERNEL shared_memory(bench_arguments arguments)
{
    __shared__ volatile float table[4 * BENCH_BLOCK_THREADS];
    for (unsigned i = threadIdx.x; i < 4 * BENCH_BLOCK_THREADS; i += blockDim.x)
        table[i] = random_float(i + thread_id());
    __syncthreads();
    float sum = 0;
    for (unsigned round = 0; round < arguments.rounds; round++)
        for (unsigned step = 0; step < 4; step++)
            sum += table[(threadIdx.x + round * 32) % BENCH_BLOCK_THREADS +
                         step * BENCH_BLOCK_THREADS];
    keep(arguments, sum);
}

KERNEL l2_read(bench_arguments arguments)
{
    constexpr unsigned VECTORS_IN_2_MB = 1 << 17;
    float sum = 0;
    for (unsigned round = 0; round < arguments.rounds; round++)
        sum += sum_of(__ldcg(vector_at(arguments, (thread_id() + round * 4128) % VECTORS_IN_2_MB)));
    keep(arguments, sum);
}

KERNEL dram_read(bench_arguments arguments)
{
    float sum = 0;
    for (unsigned round = 0; round < arguments.rounds; round++)
        sum += sum_of(__ldcs(streamed(arguments, round)));
    keep(arguments, sum);
}

KERNEL dram_copy(bench_arguments arguments)
{
    bench_arguments far_half = arguments;
    far_half.first += arguments.vectors / 2;
    for (unsigned round = 0; round < arguments.rounds; round++)
        __stcs(streamed(far_half, round), __ldcs(streamed(arguments, round)));
}

KERNEL gather(bench_arguments arguments)
{
    float sum = 0;
    for (unsigned round = 0; round < arguments.rounds; round++) {
        unsigned pair = scramble(arguments.first + round * thread_count() + thread_id() / 2);
        sum += __ldcs(vector_at(arguments, pair * 2 + thread_id() % 2)).x;
    }
    keep(arguments, sum);
}

// Each load waits for the one before, so the GPU is busy but nearly idle.
KERNEL chase(bench_arguments arguments)
{
    unsigned at = arguments.first + blockIdx.x;
    for (unsigned round = 0; round < arguments.rounds; round++)
        at = scramble(at + __float_as_uint(__ldcs(vector_at(arguments, scramble(at))).x));
    keep(arguments, __uint_as_float(at));
}

// Tensor cores, arithmetic and memory at once, to run into the power limit.
KERNEL furnace(bench_arguments arguments)
{
    tiles work;
    float x[LANES], sum = 0;
    for (int lane = 0; lane < LANES; lane++)
        x[lane] = random_float(thread_id() * LANES + lane) - 1;
    for (unsigned round = 0; round < arguments.rounds; round++) {
        float4 loaded = __ldcs(streamed(arguments, round));
        for (int step = 0; step < 6; step++) {
            work.multiply();
            for (float &value : x)
                value = 1.9F - value * value;
        }
        sum += sum_of(loaded);
    }
    for (float value : x)
        sum += value;
    keep(arguments, sum + work.sum());
}
