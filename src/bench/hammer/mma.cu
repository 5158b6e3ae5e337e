// The tensor cores without cuBLAS. It is apart from the other hammers because bf16 needs compute
// capability 8.0.
#ifdef __CUDACC__
#include "bench/hammer/instructions.h"
#endif

// Every round subtracts what it added. All sums are exact, so only the first product and any errors
// remain.
KERNEL hammer_mma(hammer_arguments arguments)
{
    uint32_t a[4][4], b[MMA_TILES][2], digest = 0;
    float c[MMA_TILES][4] = {};
#pragma unroll
    for (int i = 0; i < 8; i++) {
        a[i / 4][i % 4] = whole_bf16_pair(16 * threadIdx.x + i);
        a[2 + i / 4][i % 4] = a[i / 4][i % 4] ^ 0x80008000U;
        b[i / 2][i % 2] = whole_bf16_pair(16 * threadIdx.x + 8 + i);
    }
#pragma unroll
    for (int tile = 0; tile < MMA_TILES; tile++)
        multiply_tiles(c[tile], a[0], b[tile]);
#pragma unroll 1
    for (uint32_t round = 0; round < arguments.rounds; round++)
#pragma unroll
        for (int product = 0; product < 4 * MMA_TILES; product++)
            multiply_tiles(c[product % MMA_TILES], a[product / MMA_TILES], b[product % MMA_TILES]);
#pragma unroll
    for (int i = 0; i < 4 * MMA_TILES; i++)
        digest += uint32_t(int(c[i / 4][i % 4]));
    array_at<uint32_t>(arguments.digests)[blockIdx.x * HAMMER_THREADS + threadIdx.x] += digest;
}
