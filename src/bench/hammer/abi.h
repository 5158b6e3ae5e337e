/* Constants and data generators that the hammers' kernels and the host share. Both C and CUDA
 * include it. */
#pragma once

#include <stdint.h>

#define HAMMER_THREADS 256
#define HAMMER_BLOCKS_PER_SM 4 /* all resident at once, on any GPU */
#define WARP_THREADS 32

#define CHAINS 8        /* independent in each thread, which hides the latency */
#define ROUND_STEPS 32  /* of each chain, so that the loop itself is 1% of the instructions */
#define VECTOR_WORDS 4  /* a load is 16 bytes */
#define TILE_LOADS 8    /* by each thread of a block, in one round */
#define SHARED_SLOTS 4  /* vectors that a thread keeps in shared memory */
#define SHARED_PASSES 4 /* over those, in one round */
#define MMA_TILES 4     /* accumulators of 16 x 8 in a warp; a round adds four products to each */
#define TILE_VECTORS (TILE_LOADS * HAMMER_THREADS)
#define TILE_BYTES (16 * TILE_VECTORS)

#define INTEGER_FACTOR 0x9e3779b1U

struct hammer_arguments {
    uint64_t data;    /* a device address: the tiles that fill_vectors made */
    uint64_t digests; /* a word for each thread, to which every launch adds what it computed */
    uint32_t tiles;   /* how many; reading wraps round after the last */
    uint32_t rounds;
    uint32_t steps; /* multiply-adds for each word that is loaded */
};

#ifdef __CUDACC__
#define SHARED_FUNCTION static __device__ __forceinline__
#else
#define SHARED_FUNCTION static inline
#endif

SHARED_FUNCTION uint32_t hammer_random(uint32_t seed)
{
    uint32_t bits = seed + 0x3c6ef372U;
    bits = (bits ^ (bits >> 16)) * 0x7feb352dU;
    bits = (bits ^ (bits >> 15)) * 0x846ca68bU;
    return bits ^ (bits >> 16);
}

/* In [0, 1), from the 23 lowest bits. */
SHARED_FUNCTION float hammer_fraction(uint32_t bits)
{
    return (float)(bits & 0x7fffffU) / 8388608.0F;
}

/* The map x -> x * x - c is chaotic for these c, and stays within [-2, 2]. Each is exact in half
 * precision, and fits into an instruction. */
SHARED_FUNCTION uint32_t chain_constant_1024ths(uint32_t chain)
{
    return 1951 + 13 * chain;
}

/* The words of a vector look random but add up to its index, so any sum of them is known. */
SHARED_FUNCTION uint32_t vector_word(uint32_t index, uint32_t word)
{
    uint32_t seed = VECTOR_WORDS * index;
    return word + 1 < VECTOR_WORDS
               ? hammer_random(seed + word)
               : index - hammer_random(seed) - hammer_random(seed + 1) - hammer_random(seed + 2);
}

/* Two bf16 numbers with random signs and fractions, from 0.5 to 2 in size. */
SHARED_FUNCTION uint32_t bf16_pair(uint32_t index)
{
    return (hammer_random(index) & 0x80ff80ffU) | 0x3f003f00U;
}

/* Like bf16_pair(), but integers from 64 to 256, so that sums of their products are exact. */
SHARED_FUNCTION uint32_t whole_bf16_pair(uint32_t index)
{
    uint32_t bits = hammer_random(index), large = bits >> 7 & 0x00010001U;
    return ((bits & 0x807e807eU) | (bits & large)) + 0x42804280U + (large << 7);
}
