#include "bench/hammer/catalogue.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"

#define ROUND_OPERATIONS (2 * CHAINS * ROUND_STEPS)
#define MMA_FLOP (2 * 16 * 8 * 16)
#define READ_BYTES (16 * TILE_LOADS)

const struct hammer hammers[] = {
    {"fp32", "FLOP", ENGINE_KERNEL, "hammer_fp32", reference_fp32, ROUND_OPERATIONS, PEAK_FP32},
    {"fp64", "FLOP", ENGINE_KERNEL, "hammer_fp64", reference_fp64, ROUND_OPERATIONS, PEAK_FP64},
    {"fp16", "FLOP", ENGINE_KERNEL, "hammer_fp16", reference_fp16, 2 * ROUND_OPERATIONS, PEAK_FP16},
    {"integer", "op", ENGINE_KERNEL, "hammer_integer", reference_integer, ROUND_OPERATIONS},
    {"tensor", "FLOP", ENGINE_CUBLAS},
    {"tensor-mma", "FLOP", ENGINE_MMA, "hammer_mma", reference_mma,
     4.0 * MMA_TILES *MMA_FLOP / WARP_THREADS, .on_request = true},
    {"dram", "B", ENGINE_KERNEL, "hammer_read", reference_read, READ_BYTES, .source = SOURCE_DRAM},
    {"copy", "B", ENGINE_COPY, "hammer_read", reference_read, .source = SOURCE_DRAM},
    {"l2", "B", ENGINE_KERNEL, "hammer_read", reference_read, READ_BYTES, .source = SOURCE_L2},
    {"shared", "B", ENGINE_KERNEL, "hammer_shared", reference_shared,
     16 * SHARED_PASSES *SHARED_SLOTS, PEAK_SHARED},
};
const size_t hammer_count = COUNT_OF(hammers);

/* The sparse points separate the cost of time from the cost of work, and test the model below the
 * roof. */
struct hammer hammer_of_matrix(size_t point, bool fp64)
{
    static const uint32_t steps[MATRIX_POINTS] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 2, 16, 128};
    const size_t first_sparse = 9;
    struct hammer hammer = {.unit = "FLOP",
                            .kernel = fp64 ? "hammer_mix_fp64" : "hammer_mix_fp32",
                            .digest = fp64 ? reference_mix_fp64 : reference_mix_fp32,
                            .round_work = 2.0 * steps[point] * TILE_LOADS * VECTOR_WORDS,
                            .peak = fp64 ? PEAK_FP64 : PEAK_FP32,
                            .source = SOURCE_DRAM,
                            .steps = steps[point],
                            .sparse = point >= first_sparse};
    snprintf(hammer.name, sizeof hammer.name, "%s %g FLOP/B%s", fp64 ? "fp64" : "fp32",
             hammer.round_work / READ_BYTES, hammer.sparse ? " sparse" : "");
    return hammer;
}

/* The peaks are derived from the rates, clocks and SM counts in NVIDIA's data sheets. Shared memory
 * has 32 banks of four bytes. */
double hammer_peak(const struct hammer *hammer, int capability)
{
    static const struct {
        int capability;
        double peaks[PEAK_COUNT];
    } generations[] = {
        {75, {NAN, 128, 4, 256, NAN}},   {80, {NAN, 128, 64, 512, 128}},
        {86, {NAN, 256, 4, 256, 128}},   {89, {NAN, 256, 4, 256, 128}},
        {90, {NAN, 256, 128, 512, 128}}, {100, {NAN, 256, 128, NAN, 128}},
        {120, {NAN, 256, 4, 256, 128}},
    };
    for (size_t i = 0; i < COUNT_OF(generations); i++)
        if (generations[i].capability == capability)
            return generations[i].peaks[hammer->peak];
    return NAN;
}
