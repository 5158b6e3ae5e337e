/* The replay's own kernels. All but the clock take a list of pieces of memory, and give each piece
 * to one block of threads. */
#pragma once

#include "probe/backends/cuda/replay/device/kernel_launch.h"

#define PIECE_ALIGNMENT 16

/* As the kernels read it. All three are multiples of PIECE_ALIGNMENT. */
struct piece {
    CUdeviceptr address, copy;
    uint64_t bytes;
};

enum tool_kernel {
    TOOL_HASH,    /* adds a hash of the piece to its result */
    TOOL_COMPARE, /* adds the number of 32-bit words that differ from the copy, and 2^32 for each of
                     those that is zero in the copy */
    TOOL_SAVE,    /* writes the copy */
    TOOL_RESTORE, /* writes the piece */
    TOOL_FLUSH,   /* only reads the piece, to displace the L2 cache's contents */
    TOOL_CLOCK,   /* stores the SM clock in MHz as the first result */
    TOOL_COUNT
};

/* Do not copy it, since `launch` points into it. */
struct tool_launch {
    struct kernel_launch launch;
    CUdeviceptr pieces, results; /* a uint64_t for each piece */
    void *arguments[2];
};

/* Compiles them once, and loads them into the current context. */
bool tool_kernels_load(void);
bool tool_launch_init(struct tool_launch *tool, enum tool_kernel kernel, CUdeviceptr pieces,
                      size_t count, CUdeviceptr results);
bool tool_launch_run(const struct tool_launch *tool, CUstream stream);
/* Waits for the stream. `word` is scratch memory for one uint64_t. Returns 0 if it fails. */
int64_t tool_read_clock_mhz(CUdeviceptr word, CUstream stream);
