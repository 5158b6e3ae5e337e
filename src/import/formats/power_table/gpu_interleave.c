#include "import/formats/power_table/gpu_interleave.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"

#define MAX_GPUS 16
#define MAX_QUERY_NS (150 * NS_PER_MS) /* of one GPU */
#define PAUSE_RATIO 3

/* Tests for bursts of `gpus` rows, starting at row `first`. Returns the shortest pause between
 * them, or 0 if under 90% are clear bursts. */
static int64_t pause_between_bursts(const int64_t *times_ns, size_t row_count, size_t gpus,
                                    size_t first)
{
    size_t bursts = 0, clear = 0;
    int64_t shortest_ns = TIME_MAX_NS;
    for (size_t row = first; row + gpus < row_count; row += gpus, bursts++) {
        int64_t query_ns = 0, pause_ns = times_ns[row + gpus] - times_ns[row + gpus - 1];
        for (size_t i = row + 1; i < row + gpus; i++)
            query_ns = MAX(query_ns, llabs(times_ns[i] - times_ns[i - 1]));
        if (query_ns <= MAX_QUERY_NS && pause_ns > PAUSE_RATIO * query_ns) {
            clear++;
            shortest_ns = MIN(shortest_ns, pause_ns);
        }
    }
    return bursts >= 2 && clear * 10 >= bursts * 9 ? shortest_ns : 0;
}

static bool all_multiples(const int64_t *times_ns, size_t row_count, int64_t step_ns)
{
    for (size_t row = 1; row < row_count; row++)
        if ((times_ns[row] - times_ns[0]) % step_ns)
            return false;
    return true;
}

struct gpu_interleave interleave_from_times(const int64_t *times_ns, size_t row_count)
{
    for (size_t gpus = 2; gpus <= MAX_GPUS; gpus++)
        for (size_t first = 0; first < gpus; first++) {
            int64_t pause_ns = pause_between_bursts(times_ns, row_count, gpus, first);
            bool round = pause_ns == NS_PER_S || pause_ns == 60 * NS_PER_S;
            if (pause_ns)
                return (struct gpu_interleave){gpus, (gpus - first) % gpus, pause_ns / 4 * 3 + 1,
                                               round &&
                                                   all_multiples(times_ns, row_count, pause_ns)};
        }
    return (struct gpu_interleave){.count = 1};
}

static double mean_step(const double *watts, size_t row_count, size_t stride)
{
    double sum = 0;
    for (size_t row = stride; row < row_count; row++)
        sum += fabs(watts[row] - watts[row - stride]);
    return sum / (double)(row_count - stride);
}

size_t interleave_from_power(const double *watts, size_t row_count)
{
    for (size_t gpus = 2; gpus <= MAX_GPUS && 8 * gpus <= row_count; gpus++)
        if (PAUSE_RATIO * mean_step(watts, row_count, gpus) < mean_step(watts, row_count, 1))
            return gpus;
    return 1;
}

size_t interleave_next_slot(struct gpu_interleave *interleave, int64_t gap_ns)
{
    /* A pause resynchronises the cycle after a lost row. */
    if (interleave->min_pause_ns && gap_ns >= interleave->min_pause_ns)
        interleave->next = 0;
    size_t slot = interleave->next;
    interleave->next = (slot + 1) % interleave->count;
    return slot;
}
