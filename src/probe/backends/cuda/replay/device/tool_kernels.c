/* They are PTX, which every driver compiles for its own GPU, so the build needs no nvcc. */
#include "probe/backends/cuda/replay/device/tool_kernels.h"

#include "probe/backends/cuda/replay/device/driver.h"

#define THREADS 256 /* times PIECE_ALIGNMENT is the loop's stride below */

/* clang-format off */
#define ENTRY(name) ".visible .entry " name "(.param .u64 pieces, .param .u64 results)\n{\n"

/* Runs `body` on every 16 bytes of the block's piece, at `here` and in the copy at `there`. */
#define EACH_VECTOR(name, body) ENTRY(name)                                                        \
    ".reg .u64 entry, address, copy, bytes, offset, here, there, sum, a, b, t;\n"                  \
    ".reg .u32 block, thread, low, high, now<4>, old<4>;\n"                                        \
    ".reg .pred p;\n"                                                                              \
    "mov.u32 block, %ctaid.x; mov.u32 thread, %tid.x; mov.u64 sum, 0;\n"                           \
    "ld.param.u64 entry, [pieces]; mad.wide.u32 entry, block, 24, entry;\n"                        \
    "ld.global.u64 address, [entry]; ld.global.u64 copy, [entry+8];\n"                             \
    "ld.global.u64 bytes, [entry+16]; mul.wide.u32 offset, thread, 16;\n"                          \
    "next: setp.ge.u64 p, offset, bytes; @p bra done;\n"                                           \
    "add.u64 here, address, offset; add.u64 there, copy, offset;\n"                                \
    body                                                                                           \
    "add.u64 offset, offset, 4096; bra next;\n"                                                    \
    "done:\n"
#define END "ret;\n}\n"

#define ADD_LANE(distance)                                                                         \
    "mov.b64 {low, high}, sum;\n"                                                                  \
    "shfl.sync.bfly.b32 low, low, " #distance ", 31, -1;\n"                                        \
    "shfl.sync.bfly.b32 high, high, " #distance ", 31, -1;\n"                                      \
    "mov.b64 t, {low, high}; add.u64 sum, sum, t;\n"
#define END_WITH_SUM ADD_LANE(1) ADD_LANE(2) ADD_LANE(4) ADD_LANE(8) ADD_LANE(16)                  \
    "and.b32 low, thread, 31; setp.eq.u32 p, low, 0; setp.ne.and.u64 p, sum, 0, p;\n"              \
    "ld.param.u64 t, [results]; mad.wide.u32 t, block, 8, t; @p red.global.add.u64 [t], sum;\n" END

/* SplitMix64's finaliser, of the word plus a multiple of its offset. It is a bijection, so a change
 * of one word always changes the sum. */
#define MIX(word)                                                                                  \
    "mad.lo.u64 " word ", offset, 0x9e3779b97f4a7c15, " word ";\n"                                 \
    "shr.u64 t, " word ", 30; xor.b64 " word ", " word ", t;\n"                                    \
    "mul.lo.u64 " word ", " word ", 0xbf58476d1ce4e5b9;\n"                                         \
    "shr.u64 t, " word ", 27; xor.b64 " word ", " word ", t;\n"                                    \
    "mul.lo.u64 " word ", " word ", 0x94d049bb133111eb;\n"                                         \
    "shr.u64 t, " word ", 31; xor.b64 " word ", " word ", t; add.u64 sum, sum, " word ";\n"

#define COUNT_WORD(i)                                                                              \
    "setp.ne.u32 p, now" #i ", old" #i "; @p add.u64 sum, sum, 1;\n"                               \
    "setp.eq.and.u32 p, old" #i ", 0, p; @p add.u64 sum, sum, 0x100000000;\n"

static const char ptx[] =
    ".version 6.0\n.target sm_60\n.address_size 64\n"
    EACH_VECTOR("ergtrace_hash",
                "ld.global.v2.u64 {a, b}, [here]; not.b64 b, b;\n" MIX("a") "add.u64 b, b, a;\n" MIX("b"))
    END_WITH_SUM
    EACH_VECTOR("ergtrace_compare",
                "ld.global.v4.u32 {now0, now1, now2, now3}, [here];\n"
                "ld.global.v4.u32 {old0, old1, old2, old3}, [there];\n"
                COUNT_WORD(0) COUNT_WORD(1) COUNT_WORD(2) COUNT_WORD(3))
    END_WITH_SUM
    EACH_VECTOR("ergtrace_save",
                "ld.global.v2.u64 {a, b}, [here]; st.global.v2.u64 [there], {a, b};\n")
    END
    EACH_VECTOR("ergtrace_restore",
                "ld.global.v2.u64 {a, b}, [there]; st.global.v2.u64 [here], {a, b};\n")
    END
    EACH_VECTOR("ergtrace_flush",
                "ld.global.v2.u64 {a, b}, [here]; or.b64 a, a, b; or.b64 sum, sum, a;\n")
    END_WITH_SUM
    /* Counts cycles from 4 us to 24 us after its start. Both ends are read by the same warm
     * instructions, right after a tick of the timer. */
    ENTRY("ergtrace_clock")
    ".reg .u64 start, ns, cycles, first_ns, first_cycles, out;\n"
    ".reg .pred p;\n"
    "mov.u64 start, %globaltimer; mov.u64 first_ns, 0; mov.u64 first_cycles, 0;\n"
    "wait: mov.u64 ns, %globaltimer; mov.u64 cycles, %clock64; sub.u64 ns, ns, start;\n"
    "setp.lt.u64 p, first_ns, 4000;\n"
    "selp.u64 first_ns, ns, first_ns, p; selp.u64 first_cycles, cycles, first_cycles, p;\n"
    "sub.u64 ns, ns, first_ns; setp.lt.u64 p, ns, 20000; @p bra wait;\n"
    "sub.u64 cycles, cycles, first_cycles;\n"
    "mul.lo.u64 cycles, cycles, 1000; div.u64 cycles, cycles, ns;\n"
    "ld.param.u64 out, [results]; st.global.u64 [out], cycles;\n"
    END;
/* clang-format on */

static CUkernel kernels[TOOL_COUNT]; /* they belong to no context, so they serve every device */

bool tool_kernels_load(void)
{
    static const char *const names[TOOL_COUNT] = {
        [TOOL_HASH] = "ergtrace_hash",   [TOOL_COMPARE] = "ergtrace_compare",
        [TOOL_SAVE] = "ergtrace_save",   [TOOL_RESTORE] = "ergtrace_restore",
        [TOOL_FLUSH] = "ergtrace_flush", [TOOL_CLOCK] = "ergtrace_clock"};
    static CUlibrary library;
    bool loaded =
        library || DRIVER_CALL(cuLibraryLoadData, &library, ptx, NULL, NULL, 0, NULL, NULL, 0);
    for (size_t i = 0; loaded && i < TOOL_COUNT; i++)
        loaded = (kernels[i] || DRIVER_CALL(cuLibraryGetKernel, &kernels[i], library, names[i])) &&
                 DRIVER_CALL(cuKernelGetFunction, &(CUfunction){NULL}, kernels[i]);
    return loaded;
}

bool tool_launch_init(struct tool_launch *tool, enum tool_kernel kernel, CUdeviceptr pieces,
                      size_t count, CUdeviceptr results)
{
    *tool = (struct tool_launch){.launch.params = {NULL, (unsigned)count, 1, 1,
                                                   kernel == TOOL_CLOCK ? 1 : THREADS, 1, 1, 0,
                                                   tool->arguments},
                                 .pieces = pieces,
                                 .results = results,
                                 .arguments = {&tool->pieces, &tool->results}};
    return DRIVER_CALL(cuKernelGetFunction, &tool->launch.params.func, kernels[kernel]);
}

bool tool_launch_run(const struct tool_launch *tool, CUstream stream)
{
    const CUDA_KERNEL_NODE_PARAMS *params = &tool->launch.params;
    return params->gridDimX == 0 ||
           DRIVER_CALL(cuLaunchKernel, params->func, params->gridDimX, 1, 1, params->blockDimX, 1,
                       1, 0, stream, params->kernelParams, NULL);
}

int64_t tool_read_clock_mhz(CUdeviceptr word, CUstream stream)
{
    struct tool_launch clock;
    int64_t mhz = 0;
    bool known = tool_launch_init(&clock, TOOL_CLOCK, 0, 1, word) &&
                 tool_launch_run(&clock, stream) &&
                 DRIVER_CALL(cuMemcpyDtoHAsync, &mhz, word, sizeof mhz, stream) &&
                 DRIVER_CALL(cuStreamSynchronize, stream);
    return known ? mhz : 0;
}
