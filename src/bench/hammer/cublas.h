/* The one product of cuBLAS that the tensor hammer needs. The library is opened at run time. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* A handle for the current context, or NULL where no cuBLAS works with this driver. */
void *cublas_open(void);
/* C = A' B, on the default stream. All three are square bf16 matrices, stored one after another. */
bool cublas_multiply(void *handle, uint64_t matrices, int side, struct error *error);
