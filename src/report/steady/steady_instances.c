#include "report/steady/steady_instances.h"

#include <math.h>

#include "base/stats/quantiles.h"
#include "base/vec.h"
#include "energy/matrix.h"

/* An outlier lies this factor beyond all but that share of the instances. */
#define OUTLIER_RATIO 1.5
#define MAX_OUTLIER_SHARE 0.15
#define LIGHT_SHARE 0.5    /* of the work of the instance that holds the median unit of work */
#define NOISE_FLOOR 0.01   /* relative; a smaller excess is no warm-up, however even the rest is */
#define MIN_FOR_A_LEVEL 10 /* instances, to tell a level or a drift from chance */

struct fences {
    double low, high;
};

static bool is_candidate(const struct instance_sample *sample)
{
    return sample->class == INSTANCE_STEADY || sample->class == INSTANCE_LONG ||
           sample->class == INSTANCE_SHORT;
}

static struct fences fences_of(const struct instance_sample *samples, size_t count, bool per_unit)
{
    VEC(double) values = {0};
    for (size_t i = 0; i < count; i++)
        if (is_candidate(&samples[i]) && (!per_unit || samples[i].work > 0))
            VEC_PUSH(&values, samples[i].cost / (per_unit ? samples[i].work : 1));
    double low = vector_quantile(values.items, values.count, MAX_OUTLIER_SHARE),
           high = vector_quantile(values.items, values.count, 1 - MAX_OUTLIER_SHARE);
    VEC_FREE(&values);
    return (struct fences){low / OUTLIER_RATIO, high > 0 ? high * OUTLIER_RATIO : INFINITY};
}

/* An instance is no outlier if its work explains its cost, or if only its work is unusual. */
static void mark_outliers(struct instance_sample *samples, size_t count)
{
    struct fences whole = fences_of(samples, count, false), unit = fences_of(samples, count, true);
    for (struct instance_sample *at = samples; at < samples + count; at++)
        if (is_candidate(at))
            at->class = at->cost > whole.high && at->cost > unit.high * at->work ? INSTANCE_LONG
                        : at->cost < whole.low && at->cost < unit.low * at->work ? INSTANCE_SHORT
                                                                                 : INSTANCE_STEADY;
}

/* What recurs is a part of the steady state, such as an update at every eighth step. Otherwise two
 * runs would each leave out another share of it, depending on where their fences fell. */
static void keep_if_recurring(struct instance_sample *samples, size_t count,
                              enum instance_class class)
{
    size_t outliers = 0;
    for (size_t i = 0; i < count; i++)
        outliers += samples[i].class == class;
    for (size_t i = 0; outliers > MAX_ONE_OFFS && i < count; i++)
        samples[i].class = samples[i].class == class ? INSTANCE_STEADY : samples[i].class;
}

static bool is_full(const struct instance_sample *sample, double min_work)
{
    return is_candidate(sample) && sample->work >= min_work;
}

/* A light load costs far more for each unit, and its length differs from run to run. */
static void mark_light_ends(struct instance_sample *samples, size_t count)
{
    struct quantiles works = {0};
    for (size_t i = 0; i < count; i++)
        if (is_candidate(&samples[i]) && samples[i].work > 0)
            quantiles_add(&works, samples[i].work, samples[i].work);
    double min_work = LIGHT_SHARE * quantiles_at(&works, 0.5);
    quantiles_free(&works);
    size_t first = count, end = 0, full = 0;
    for (size_t i = 0; i < count; i++)
        if (is_full(&samples[i], min_work)) {
            first = MIN(first, i);
            end = i + 1;
            full++;
        }
    /* Rare heavy instances, such as prompts among the steps that decode, are no level of load. */
    if (full < MIN_FOR_A_LEVEL || 2 * full < end - first)
        return;
    for (size_t i = 0; i < count; i++)
        if ((i < first || i >= end) && is_candidate(&samples[i]))
            samples[i].class = INSTANCE_LIGHT;
}

static void mark_warm_up(struct instance_sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (samples[i].class != INSTANCE_INCOMPLETE)
            samples[i].class = INSTANCE_WARM_UP;
}

/* The marginal standard error rule (White, 1997): cut where the rest has the smallest standard
 * error, here of its cost per unit of work. At most half of the steady samples go. */
static size_t find_cut(const struct instance_sample *samples, size_t count, bool *settles)
{
    size_t steady = 0, kept = 0, best_kept = 0, cut = 0;
    for (size_t i = 0; i < count; i++)
        steady += samples[i].class == INSTANCE_STEADY;
    size_t min_kept = steady - steady / 2;
    double cost = 0, work = 0, cost_cost = 0, cost_work = 0, work_work = 0, best = INFINITY;
    for (size_t i = count; i-- > 0;) {
        const struct instance_sample *sample = &samples[i];
        if (sample->class != INSTANCE_STEADY)
            continue;
        cost += sample->cost;
        work += sample->work;
        cost_cost += sample->cost * sample->cost;
        cost_work += sample->cost * sample->work;
        work_work += sample->work * sample->work;
        double ratio = cost / work;
        double squares = cost_cost - 2 * ratio * cost_work +
                         (1 + NOISE_FLOOR * NOISE_FLOOR) * ratio * ratio * work_work;
        if (++kept >= min_kept && squares / (work * work) <= best) {
            best = squares / (work * work);
            best_kept = kept;
            cut = i;
        }
    }
    *settles = steady < MIN_FOR_A_LEVEL || best_kept != min_kept;
    return cut;
}

bool steady_instances_find(struct instance_sample *samples, size_t count, size_t skip)
{
    for (size_t i = 0; i < count; i++)
        samples[i].class = isnan(samples[i].cost) ? INSTANCE_INCOMPLETE : INSTANCE_STEADY;
    mark_warm_up(samples, skip == FIND_WARM_UP ? 0 : MIN(skip, count));
    mark_light_ends(samples, count);
    mark_outliers(samples, count);
    bool settles = true;
    if (skip == FIND_WARM_UP) {
        /* Steps that compile go first, since in a short run they would hide later outliers. */
        size_t first = 0;
        while (first < count && samples[first].class != INSTANCE_STEADY)
            first++;
        mark_warm_up(samples, first);
        mark_outliers(samples, count);
        mark_warm_up(samples, find_cut(samples, count, &settles));
        mark_outliers(samples, count);
    }
    keep_if_recurring(samples, count, INSTANCE_LONG);
    keep_if_recurring(samples, count, INSTANCE_SHORT);
    return settles;
}
