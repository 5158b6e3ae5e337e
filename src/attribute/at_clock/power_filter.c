#include "attribute/at_clock/power_filter.h"

#include <math.h>

#define TICK_NS NS_PER_MS
#define TIME_CONSTANTS 7           /* that an exponential filter remembers */
#define MAX_MEMORY_S 2.0           /* a slower sensor shows nothing of a change of clock */
#define MAX_SPAN_NS (4 * NS_PER_S) /* more of one gap or launch adds nothing */
#define MIN_COVERED_SHARE 0.99     /* of a reading's time, by gaps and launches that are known */
#define MAX_OTHER_SHARE 0.1        /* by GROUP_OTHER */
/* A reading's time is uncertain, so it counts half where power moves by this share of the limit. */
#define HALF_WEIGHT_STEP 0.08

/* One column's part of one tick. */
struct share {
    int64_t tick;
    uint32_t column;
    float watts, covered;
};

struct power_filter {
    const struct gpu_history *history;
    struct sensor_lag lag;
    double limit_w, mean_c;
    int64_t memory_ns;
    size_t next_reading;
    VEC(struct share) shares;
    size_t last_shares[POWER_COLUMNS]; /* hints */
    struct power_sums *sums;
};

struct power_filter *power_filter_create(const struct gpu_history *history, struct sensor_lag lag,
                                         double limit_w)
{
    struct power_filter *filter = new_array(1, sizeof *filter);
    lag.smoothing_s = fmax(lag.smoothing_s, ns_to_s(TICK_NS));
    double memory_s = lag.smoothing_s * (lag.box || lag.is_counter ? 1 : TIME_CONSTANTS);
    bool is_usable = memory_s <= MAX_MEMORY_S && fabs(lag.delay_s) <= MAX_MEMORY_S;
    *filter = (struct power_filter){history,
                                    lag,
                                    limit_w,
                                    .memory_ns = is_usable ? s_to_ns(memory_s) : 0,
                                    .next_reading = is_usable ? 1 : history->power.count,
                                    .sums = new_array(1, sizeof *filter->sums)};
    VEC_EACH (reading, &history->temperature_c)
        filter->mean_c += reading->value / (double)history->temperature_c.count;
    return filter;
}

/* The share of a reading that comes from more than `age_s` before it. */
static double older_share(const struct sensor_lag *lag, double width_s, double age_s)
{
    age_s = fmax(age_s, 0);
    return lag->box || lag->is_counter ? fmax(1 - age_s / width_s, 0) : exp(-age_s / width_s);
}

static int64_t taken_ns(const struct power_filter *filter, size_t index)
{
    return filter->history->power.items[index].t_ns - s_to_ns(filter->lag.delay_s);
}

static void add_reading(struct power_filter *filter, size_t index)
{
    const struct reading *reading = &filter->history->power.items[index];
    const struct sensor_lag *lag = &filter->lag;
    double since_s = ns_to_s(reading->t_ns - reading[-1].t_ns),
           step = reading->value - reading[-1].value;
    double width_s = lag->smoothing_s + (lag->is_counter ? since_s : 0), tick_s = ns_to_s(TICK_NS);
    double columns[POWER_COLUMNS] = {0}, covered = 0, other = 0, weight = 0, later_weight = 0;
    int64_t tick = -1;
    VEC_EACH (share, &filter->shares) {
        if (share->tick != tick) {
            tick = share->tick;
            double age_s = ns_to_s(taken_ns(filter, index) - tick * TICK_NS);
            double older = older_share(lag, width_s, age_s);
            weight = older_share(lag, width_s, age_s - tick_s) - older;
            later_weight = older - older_share(lag, width_s, age_s + tick_s);
        }
        columns[share->column] += weight * share->watts;
        columns[COLUMN_DELAY] += (later_weight - weight) * share->watts;
        covered += weight * share->covered;
        other += share->column / POWER_KNOTS == GROUP_OTHER ? weight * share->covered : 0;
    }
    if (covered < MIN_COVERED_SHARE || other > MAX_OTHER_SHARE || !(since_s > 0))
        return;
    const reading_vec *temperature = &filter->history->temperature_c;
    if (temperature->count)
        columns[COLUMN_TEMPERATURE] =
            temperature->items[readings_find(temperature, reading->t_ns)].value - filter->mean_c;
    double moved = lag->is_counter ? 0 : step / (HALF_WEIGHT_STEP * filter->limit_w);
    power_sums_add(filter->sums, columns, lag->is_counter ? step / since_s : reading->value,
                   1 / (1 + moved * moved));
}

static void add_readings(struct power_filter *filter, int64_t complete_until_ns)
{
    size_t count = filter->history->power.count;
    while (filter->next_reading < count &&
           taken_ns(filter, filter->next_reading) + 2 * TICK_NS <= complete_until_ns) {
        add_reading(filter, filter->next_reading);
        int64_t first_tick =
            (taken_ns(filter, filter->next_reading++) - filter->memory_ns) / TICK_NS;
        size_t kept = 0;
        VEC_EACH (share, &filter->shares)
            if (share->tick >= first_tick)
                filter->shares.items[kept++] = *share;
        filter->shares.count = kept;
    }
}

static void add_share(struct power_filter *filter, struct share share)
{
    size_t *last = &filter->last_shares[share.column];
    struct share *sum = *last < filter->shares.count ? &filter->shares.items[*last] : NULL;
    if (sum && sum->tick == share.tick && sum->column == share.column) {
        sum->watts += share.watts;
        sum->covered += share.covered;
    } else {
        *last = filter->shares.count;
        VEC_PUSH(&filter->shares, share);
    }
}

void power_filter_add(struct power_filter *filter, struct span span, double own_share, size_t group,
                      double level, double nominal_w)
{
    add_readings(filter, span.from_ns);
    if (filter->next_reading >= filter->history->power.count)
        return;
    double fraction;
    size_t column = group * POWER_KNOTS + power_knot(level, &fraction);
    span.until_ns = MIN(span.until_ns, span.from_ns + MAX_SPAN_NS);
    for (int64_t tick = span.from_ns / TICK_NS; tick * TICK_NS < span.until_ns; tick++) {
        double part =
            (double)span_overlap_ns(span, (struct span){tick * TICK_NS, (tick + 1) * TICK_NS}) /
            TICK_NS;
        add_share(filter,
                  (struct share){tick, (uint32_t)column, (float)((1 - fraction) * part * nominal_w),
                                 (float)(part * own_share)});
        if (fraction > 0)
            add_share(filter, (struct share){tick, (uint32_t)column + 1,
                                             (float)(fraction * part * nominal_w)});
    }
}

struct power_sums *power_filter_finish(struct power_filter *filter)
{
    add_readings(filter, TIME_MAX_NS);
    struct power_sums *sums = filter->sums;
    VEC_FREE(&filter->shares);
    free(filter);
    return sums;
}
