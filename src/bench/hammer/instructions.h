// The instructions that the hammers are made of, in PTX so that the compiler can neither drop nor
// merge them. The tests run the same kernels on the CPU, with these replaced.
#pragma once

#include "bench/hammer/abi.h"

#define KERNEL extern "C" __global__ void __launch_bounds__(HAMMER_THREADS, HAMMER_BLOCKS_PER_SM)

template <class Item> SHARED_FUNCTION Item *array_at(uint64_t address)
{
    return reinterpret_cast<Item *>(address);
}

SHARED_FUNCTION float multiply_add(float a, float b, float c)
{
    return __fmaf_rn(a, b, c);
}

SHARED_FUNCTION double multiply_add(double a, double b, double c)
{
    return __fma_rn(a, b, c);
}

SHARED_FUNCTION uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c)
{
    asm("mad.lo.u32 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

SHARED_FUNCTION uint32_t multiply_add_halves(uint32_t a, uint32_t b, uint32_t c)
{
    asm("fma.rn.f16x2 %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
    return a;
}

// Bypasses the L1 cache.
SHARED_FUNCTION uint4 load_global(const uint4 *from)
{
    uint4 v;
    asm volatile("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "l"(from));
    return v;
}

SHARED_FUNCTION uint4 load_shared(const uint4 *from)
{
    uint4 v;
    asm volatile("ld.volatile.shared.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(static_cast<uint32_t>(__cvta_generic_to_shared(from)))
                 : "memory");
    return v;
}

// A warp adds the product of 16 x 16 and 16 x 8 bf16 numbers to 16 x 8 floats.
SHARED_FUNCTION void multiply_tiles(float (&c)[4], const uint32_t (&a)[4], const uint32_t (&b)[2])
{
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, "
                 "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}
