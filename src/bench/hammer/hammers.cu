// Each hammer keeps one unit as busy as it can be. Every thread adds a digest of its results to a
// word of its own, so that the host can check all launches at the end: see reference.c.
#ifdef __CUDACC__
#include "bench/hammer/instructions.h"
#endif

namespace
{
__device__ uint32_t thread_id()
{
    return blockIdx.x * HAMMER_THREADS + threadIdx.x;
}

__device__ void add_digest(const hammer_arguments &arguments, uint32_t digest)
{
    array_at<uint32_t>(arguments.digests)[thread_id()] += digest;
}

__device__ uint32_t digest_of(float value)
{
    return __float_as_uint(value);
}

__device__ uint32_t digest_of(double value)
{
    return uint32_t(__double2hiint(value)) + uint32_t(__double2loint(value));
}

__device__ uint32_t digest_of(uint4 vector)
{
    return vector.x + vector.y + vector.z + vector.w;
}

__device__ uint32_t chain_seed(int chain)
{
    return hammer_random(threadIdx.x * CHAINS + chain);
}

template <class Real> __device__ void step_chains(Real (&x)[CHAINS])
{
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        x[chain] = multiply_add(x[chain], x[chain], -Real(chain_constant_1024ths(chain)) / 1024);
}

template <class Real> __device__ uint32_t digest_of(const Real (&x)[CHAINS])
{
    uint32_t digest = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        digest += digest_of(x[chain]);
    return digest;
}

template <class Real> __device__ void iterate(const hammer_arguments &arguments)
{
    Real x[CHAINS];
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        x[chain] = hammer_fraction(chain_seed(chain));
#pragma unroll 1
    for (uint32_t round = 0; round < arguments.rounds; round++)
#pragma unroll
        for (int step = 0; step < ROUND_STEPS; step++)
            step_chains(x);
    add_digest(arguments, digest_of(x));
}

// Blocks take tiles in turn. All of a round's loads are under way before the first is needed.
template <class Use> __device__ void read_tiles(const hammer_arguments &arguments, Use use)
{
    uint32_t digest = 0, tile = blockIdx.x % arguments.tiles, stride = gridDim.x % arguments.tiles;
#pragma unroll 1
    for (uint32_t round = 0; round < arguments.rounds; round++) {
        const uint4 *from = array_at<uint4>(arguments.data) + (tile * TILE_VECTORS + threadIdx.x);
        uint4 loaded[TILE_LOADS];
#pragma unroll
        for (int load = 0; load < TILE_LOADS; load++)
            loaded[load] = load_global(from + load * HAMMER_THREADS);
        digest += use(loaded);
        tile += stride;
        tile -= tile >= arguments.tiles ? arguments.tiles : 0;
    }
    add_digest(arguments, digest);
}

// In [0.5, 1), by one instruction.
__device__ void make_real(float &value, uint32_t word)
{
    value = __uint_as_float((word & 0x7fffffU) | 0x3f000000U);
}

__device__ void make_real(double &value, uint32_t word)
{
    value = __hiloint2double(int((word & 0xfffffU) | 0x3fe00000U), int(word));
}

// Each pair of loaded vectors seeds the chains.
template <class Real> __device__ void read_and_iterate(const hammer_arguments &arguments)
{
    read_tiles(arguments, [&](const uint4(&loaded)[TILE_LOADS]) {
        uint32_t digest = 0;
#pragma unroll
        for (int load = 0; load < TILE_LOADS; load += 2) {
            const uint4 &a = loaded[load], &b = loaded[load + 1];
            const uint32_t words[CHAINS] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
            Real x[CHAINS];
#pragma unroll
            for (int chain = 0; chain < CHAINS; chain++)
                make_real(x[chain], words[chain]);
#pragma unroll 1
            for (uint32_t left = arguments.steps / 8; left; left--)
#pragma unroll
                for (int step = 0; step < 8; step++)
                    step_chains(x);
#pragma unroll 1
            for (uint32_t left = arguments.steps % 8; left; left--)
                step_chains(x);
            digest += digest_of(x);
        }
        return digest;
    });
}

template <class Word> __device__ void fill(const hammer_arguments &arguments, Word word)
{
    for (uint32_t i = thread_id(); i < arguments.tiles * TILE_VECTORS;
         i += gridDim.x * HAMMER_THREADS)
        array_at<uint4>(arguments.data)[i] = {word(i, 0), word(i, 1), word(i, 2), word(i, 3)};
}
} // namespace

KERNEL fill_vectors(hammer_arguments arguments)
{
    fill(arguments, [](uint32_t index, uint32_t word) { return vector_word(index, word); });
}

KERNEL fill_bf16(hammer_arguments arguments)
{
    fill(arguments,
         [](uint32_t index, uint32_t word) { return bf16_pair(VECTOR_WORDS * index + word); });
}

KERNEL hammer_fp32(hammer_arguments arguments)
{
    iterate<float>(arguments);
}

KERNEL hammer_fp64(hammer_arguments arguments)
{
    iterate<double>(arguments);
}

KERNEL hammer_fp16(hammer_arguments arguments)
{
    uint32_t x[CHAINS], digest = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        x[chain] = (chain_seed(chain) & 0x07ff07ffU) | 0x30003000U;
#pragma unroll 1
    for (uint32_t round = 0; round < arguments.rounds; round++)
#pragma unroll
        for (int step = 0; step < ROUND_STEPS; step++)
#pragma unroll
            for (int chain = 0; chain < CHAINS; chain++) {
                uint32_t minus_constant = 0xb800U + chain_constant_1024ths(chain);
                x[chain] = multiply_add_halves(x[chain], x[chain], minus_constant * 0x10001U);
            }
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        digest += x[chain];
    add_digest(arguments, digest);
}

// Each step is invertible, so an error never disappears from the result.
KERNEL hammer_integer(hammer_arguments arguments)
{
    uint32_t x[CHAINS], digest = 0;
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        x[chain] = chain_seed(chain);
#pragma unroll 1
    for (uint32_t round = 0; round < arguments.rounds; round++)
#pragma unroll
        for (int step = 0; step < ROUND_STEPS; step++)
#pragma unroll
            for (int chain = 0; chain < CHAINS; chain++)
                x[chain] = multiply_add(x[chain], INTEGER_FACTOR, x[(chain + 1) % CHAINS]);
#pragma unroll
    for (int chain = 0; chain < CHAINS; chain++)
        digest += x[chain];
    add_digest(arguments, digest);
}

KERNEL hammer_shared(hammer_arguments arguments)
{
    __shared__ uint4 slots[SHARED_SLOTS][HAMMER_THREADS];
#pragma unroll
    for (int slot = 0; slot < SHARED_SLOTS; slot++) {
        uint32_t i = slot * HAMMER_THREADS + threadIdx.x;
        slots[slot][threadIdx.x] = {vector_word(i, 0), vector_word(i, 1), vector_word(i, 2),
                                    vector_word(i, 3)};
    }
    uint32_t digest = 0;
#pragma unroll 1
    for (uint32_t round = 0; round < arguments.rounds; round++)
#pragma unroll
        for (int load = 0; load < SHARED_PASSES * SHARED_SLOTS; load++)
            digest += digest_of(load_shared(&slots[load % SHARED_SLOTS][threadIdx.x]));
    add_digest(arguments, digest);
}

// For DRAM and for L2, which differ in how many tiles there are.
KERNEL hammer_read(hammer_arguments arguments)
{
    read_tiles(arguments, [](const uint4(&loaded)[TILE_LOADS]) {
        uint32_t digest = 0;
#pragma unroll
        for (int load = 0; load < TILE_LOADS; load++)
            digest += digest_of(loaded[load]);
        return digest;
    });
}

KERNEL hammer_mix_fp32(hammer_arguments arguments)
{
    read_and_iterate<float>(arguments);
}

KERNEL hammer_mix_fp64(hammer_arguments arguments)
{
    read_and_iterate<double>(arguments);
}
