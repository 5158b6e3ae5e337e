#include "bench/hammer/reference.h"

#include <math.h>

#define BIT_CAST(to_type, from_type, value)                                                        \
    ((union {                                                                                      \
         from_type from;                                                                           \
         to_type to;                                                                               \
     }){value}                                                                                     \
         .to)

static uint32_t seed_of(struct thread_position position, uint32_t chain)
{
    return hammer_random(position.thread * CHAINS + chain);
}

static double constant_of(uint32_t chain)
{
    return chain_constant_1024ths(chain) / 1024.0;
}

static uint32_t iterate_fp32(float x, uint32_t chain, uint32_t steps)
{
    while (steps--)
        x = fmaf(x, x, -(float)constant_of(chain));
    return BIT_CAST(uint32_t, float, x);
}

static uint32_t iterate_fp64(double x, uint32_t chain, uint32_t steps)
{
    while (steps--)
        x = fma(x, x, -constant_of(chain));
    uint64_t bits = BIT_CAST(uint64_t, double, x);
    return (uint32_t)(bits + (bits >> 32));
}

uint32_t reference_fp32(const struct hammer_arguments *arguments, struct thread_position position)
{
    uint32_t digest = 0;
    for (uint32_t chain = 0; chain < CHAINS; chain++)
        digest += iterate_fp32(hammer_fraction(seed_of(position, chain)), chain,
                               arguments->rounds * ROUND_STEPS);
    return digest;
}

uint32_t reference_fp64(const struct hammer_arguments *arguments, struct thread_position position)
{
    uint32_t digest = 0;
    for (uint32_t chain = 0; chain < CHAINS; chain++)
        digest += iterate_fp64(hammer_fraction(seed_of(position, chain)), chain,
                               arguments->rounds * ROUND_STEPS);
    return digest;
}

/* One step on a finite IEEE half-precision value. The square and the sum are exact as doubles. */
static uint16_t step_half(uint16_t half, uint32_t chain)
{
    int exponent = half >> 10 & 0x1f;
    double x = ldexp((half & 0x3ff) + (exponent ? 0x400 : 0), (exponent ? exponent : 1) - 25);
    double exact = x * x - constant_of(chain);
    exponent = fabs(exact) < 0x1p-14 ? -14 : ilogb(exact);
    long significand = lrint(ldexp(fabs(exact), 10 - exponent));
    return (uint16_t)((exact < 0 ? 0x8000 : 0) + ((exponent + 14) << 10) + significand);
}

/* There are so few half-precision values that every orbit soon cycles. Brent's algorithm finds the
 * cycle. */
static uint32_t iterate_half(uint16_t x, uint32_t chain, uint32_t steps)
{
    uint16_t checkpoint = x;
    for (uint32_t since = 0, limit = 1; steps;) {
        x = step_half(x, chain);
        steps--;
        since++;
        if (x == checkpoint)
            steps %= since;
        if (since == limit) {
            checkpoint = x;
            since = 0;
            limit *= 2;
        }
    }
    return x;
}

uint32_t reference_fp16(const struct hammer_arguments *arguments, struct thread_position position)
{
    uint32_t digest = 0;
    for (uint32_t chain = 0; chain < CHAINS; chain++)
        for (uint32_t shift = 0; shift < 32; shift += 16)
            digest += iterate_half(0x3000 | (seed_of(position, chain) >> shift & 0x7ff), chain,
                                   arguments->rounds * ROUND_STEPS)
                      << shift;
    return digest;
}

uint32_t reference_integer(const struct hammer_arguments *arguments,
                           struct thread_position position)
{
    uint32_t x[CHAINS], digest = 0;
    for (uint32_t chain = 0; chain < CHAINS; chain++)
        x[chain] = seed_of(position, chain);
    for (uint32_t i = 0; i < arguments->rounds * ROUND_STEPS * CHAINS; i++)
        x[i % CHAINS] = x[i % CHAINS] * INTEGER_FACTOR + x[(i + 1) % CHAINS];
    for (uint32_t chain = 0; chain < CHAINS; chain++)
        digest += x[chain];
    return digest;
}

/* The sum of the indices of a thread's first `count` vectors in a tile. */
static uint32_t sum_of_indices(uint32_t tile, uint32_t thread, uint32_t count)
{
    return count * (tile * TILE_VECTORS + thread) + HAMMER_THREADS * count * (count - 1) / 2;
}

uint32_t reference_shared(const struct hammer_arguments *arguments, struct thread_position position)
{
    return arguments->rounds * SHARED_PASSES * sum_of_indices(0, position.thread, SHARED_SLOTS);
}

static uint32_t tile_of(const struct hammer_arguments *arguments, struct thread_position position,
                        uint32_t round)
{
    return (position.block + round * position.blocks) % arguments->tiles;
}

uint32_t reference_read(const struct hammer_arguments *arguments, struct thread_position position)
{
    uint32_t digest = 0;
    for (uint32_t round = 0; round < arguments->rounds; round++)
        digest += sum_of_indices(tile_of(arguments, position, round), position.thread, TILE_LOADS);
    return digest;
}

static uint32_t mix(const struct hammer_arguments *arguments, struct thread_position position,
                    bool fp64)
{
    uint32_t digest = 0;
    for (uint32_t round = 0; round < arguments->rounds; round++)
        for (uint32_t i = 0; i < TILE_LOADS * VECTOR_WORDS; i++) {
            uint32_t index = tile_of(arguments, position, round) * TILE_VECTORS +
                             i / VECTOR_WORDS * HAMMER_THREADS + position.thread;
            uint32_t word = vector_word(index, i % VECTOR_WORDS);
            double wide = 0.5 + (word & 0xfffff) * 0x1p-21 + word * 0x1p-53;
            digest +=
                fp64 ? iterate_fp64(wide, i % CHAINS, arguments->steps)
                     : iterate_fp32(0.5F + hammer_fraction(word) / 2, i % CHAINS, arguments->steps);
        }
    return digest;
}

uint32_t reference_mix_fp32(const struct hammer_arguments *arguments,
                            struct thread_position position)
{
    return mix(arguments, position, false);
}

uint32_t reference_mix_fp64(const struct hammer_arguments *arguments,
                            struct thread_position position)
{
    return mix(arguments, position, true);
}

static double bf16_value(uint32_t pair, uint32_t which)
{
    return BIT_CAST(float, uint32_t, pair >> (16 * which) << 16);
}

/* In "Matrix Fragments for mma.m16n8k16" of the PTX manual, four neighbouring threads hold two rows
 * of A and of C, and one column of B. */
uint32_t reference_mma(const struct hammer_arguments *arguments, struct thread_position position)
{
    (void)arguments;
    uint32_t warp = position.thread - position.thread % WARP_THREADS, digest = 0;
    for (uint32_t tile = 0; tile < MMA_TILES; tile++)
        for (uint32_t i = 0; i < 4; i++) {
            uint32_t column = 2 * (position.thread % 4) + i % 2;
            for (uint32_t k = 0; k < 16; k++) {
                uint32_t a_thread = position.thread / 4 * 4 + k % 8 / 2;
                uint32_t b_thread = warp + 4 * column + k % 8 / 2;
                uint32_t a = whole_bf16_pair(16 * a_thread + i / 2 + 2 * (k / 8));
                uint32_t b = whole_bf16_pair(16 * b_thread + 8 + 2 * tile + k / 8);
                digest += (uint32_t)(int32_t)(bf16_value(a, k % 2) * bf16_value(b, k % 2));
            }
        }
    return digest;
}

bool reference_product_holds(uint16_t product, uint32_t left, uint32_t right, uint32_t length)
{
    double exact = 0;
    for (uint32_t k = 0; k < length; k++)
        exact += bf16_value(bf16_pair((left + k) / 2), (left + k) % 2) *
                 bf16_value(bf16_pair((right + k) / 2), (right + k) % 2);
    /* The tolerance covers rounding of the result, and of partial sums, which a library may keep in
     * bf16. */
    return fabs(bf16_value(product, 0) - exact) <= fabs(exact) / 128 + sqrt(length) / 32;
}
