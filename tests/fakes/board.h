/* The state of fake GPUs, shared through the file FAKE_BOARD between the fake driver in the program
 * and the fake NVML in the recorder. Kernels leave energy in bins of time, and NVML reads the bins.
 */
#pragma once

#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe/support/environment.h"

#define FAKE_GPUS 8
#define FAKE_BIN_NS 20000
#define FAKE_BINS (1 << 24)      /* five minutes */
#define FAKE_USER_BINS (1 << 19) /* of a millisecond */
#define FAKE_IDLE_W 70.0
#define FAKE_CONTEXT_W 120.0

/* For the hammers, which need the quirk "tiny": one SM, small and slow enough for a CPU to be it.
 */
#define FAKE_MEMORY_BYTES (1 << 21)
#define FAKE_L2_BYTES (1 << 14)
#define FAKE_OPERATIONS_PER_S 2e9
#define FAKE_BYTES_PER_S 4e8
#define FAKE_OPERATION_J 150e-9
#define FAKE_BYTE_J 500e-9

struct fake_gpu {
    _Atomic int pids[8];                     /* that hold a context */
    _Atomic uint32_t microjoules[FAKE_BINS]; /* above idle */
    _Atomic int users[FAKE_USER_BINS];       /* the pid whose work ran at the start of each */
};

static inline struct fake_gpu *fake_board(void)
{
    static struct fake_gpu *board;
    const char *path = getenv("FAKE_BOARD");
    int fd = board || !path ? -1 : open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    off_t size = FAKE_GPUS * sizeof *board;
    if (fd >= 0 && (lseek(fd, 0, SEEK_END) == size || ftruncate(fd, size) == 0))
        board = mmap(NULL, FAKE_GPUS * sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (fd >= 0)
        close(fd);
    if (!board || board == MAP_FAILED)
        abort();
    return board;
}

static inline int fake_gpu_count(void)
{
    return (int)environment_integer("FAKE_GPU_COUNT", 1);
}

/* FAKE_QUIRKS lists ways to misbehave. */
static inline bool fake_quirk(const char *name)
{
    const char *quirks = getenv("FAKE_QUIRKS");
    return quirks && strstr(quirks, name);
}

/* What the fake driver tells the fake CUPTI. */
struct fake_work {
    const char *name; /* "copy", "memset", "context", "variable", or a kernel's */
    int64_t start_ns, end_ns;
    uint32_t device, stream, blocks, threads;
    double watts; /* above idle; 0 for what its name gives */
    uint64_t address, bytes;
    bool managed;
    uint64_t node; /* in a graph, whose ID is in the upper half; or 0 */
};

extern void (*fake_observer)(const struct fake_work *work);

/* Queues work on the default stream, with the time and energy of so many operations and bytes. */
void fake_spend(const char *name, double operations, double bytes);
