/* CPU reference results for the hammers, written independently of the kernels. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "bench/hammer/abi.h"

struct thread_position {
    uint32_t block, blocks, thread;
};

/* One thread's digest of one launch. */
typedef uint32_t digester(const struct hammer_arguments *arguments,
                          struct thread_position position);

digester reference_fp32, reference_fp64, reference_fp16, reference_integer, reference_shared,
    reference_mma, reference_read, reference_mix_fp32, reference_mix_fp64;

/* Whether a bf16 number is the dot product of two rows of fill_bf16's data, which start at elements
 * `left` and `right`. */
bool reference_product_holds(uint16_t product, uint32_t left, uint32_t right, uint32_t length);
