#include "attribute/replay/burst_clocks.h"

#include <math.h>

#include "energy/matrix.h"

#define DRIVER_AGE_NS (100 * NS_PER_MS) /* the driver's reading is at most this old */
#define MIN_STEADY_BURSTS 5
#define MAX_LOG_RATIO 0.15    /* a larger difference is not one of scale */
#define MAX_STEADY_RATIO 1.05 /* of the clocks' 90th percentile to their 10th */

typedef VEC(double) ratio_vec;

/* Bursts at which the driver's clock stood still give the exact ratio. The others must serve if the
 * clock always moves, as it does at the power limit. */
static double median_ratio(const struct bursts *bursts, uint32_t sensor, const reading_vec *driver)
{
    ratio_vec all = {0}, steady = {0};
    const struct reading *before = driver->items, *end = before + driver->count;
    VEC_EACH (burst, &bursts->all) {
        if (burst->sensor != sensor || !(burst->start_mhz > 0))
            continue;
        while (before + 1 < end && before[1].t_ns <= burst->span.from_ns - DRIVER_AGE_NS)
            before++;
        const struct reading *after = before, *shown = before;
        bool moved = false;
        for (; after < end && after->t_ns <= burst->span.until_ns + DRIVER_AGE_NS; after++) {
            moved |= after->value != before->value;
            shown = after->t_ns <= burst->span.from_ns + DRIVER_AGE_NS / 2 ? after : shown;
        }
        if (!(shown->value > 0))
            continue;
        VEC_PUSH(&all, burst->start_mhz / shown->value);
        if (!moved)
            VEC_PUSH(&steady, burst->start_mhz / shown->value);
    }
    ratio_vec *used = steady.count >= MIN_STEADY_BURSTS ? &steady : &all;
    double ratio = used->count ? vector_quantile(used->items, used->count, 0.5) : 1;
    VEC_FREE(&all);
    VEC_FREE(&steady);
    return fabs(log(ratio)) < MAX_LOG_RATIO ? ratio : 1;
}

/* On some boards, the cycles in a second of the GPU's timer are a few percent more than the
 * driver's MHz. The estimator would take that for a change of the clock between bursts and program.
 */
void burst_clocks_rescale(struct bursts *bursts, uint32_t sensor, const reading_vec *driver_mhz)
{
    double ratio = driver_mhz->count ? median_ratio(bursts, sensor, driver_mhz) : 1;
    VEC_EACH (burst, &bursts->all)
        if (burst->sensor == sensor) {
            burst->start_mhz /= ratio;
            burst->end_mhz /= ratio;
        }
}

bool burst_clocks_vary(const struct bursts *bursts, uint32_t sensor)
{
    VEC(double) mhz = {0};
    VEC_EACH (burst, &bursts->all)
        if (burst->sensor == sensor && burst->start_mhz > 0)
            VEC_PUSH(&mhz, burst->start_mhz);
    bool vary = mhz.count && vector_quantile(mhz.items, mhz.count, 0.9) >
                                 MAX_STEADY_RATIO * vector_quantile(mhz.items, mhz.count, 0.1);
    VEC_FREE(&mhz);
    return vary;
}
