/* A counter keeps a point for each step, unless a step exceeds the sensor's peak. That is jitter,
 * since the peak is taken over windows, so the step's whole window becomes one point. */
#include "power/power_curve.h"

#include <math.h>

#define ROUNDING 1e-6

static double mean_watts(struct reading from, struct reading until)
{
    return (until.value - from.value) / ns_to_s(until.t_ns - from.t_ns);
}

static bool crosses_an_end(struct span range, struct reading from, struct reading until)
{
    return from.t_ns < range.from_ns || until.t_ns > range.until_ns;
}

/* A step across an end of the range is not merged, since the range's joules are interpolated within
 * it. The rest of the window may be too short to average out the jitter, hence the cap. */
static void merge_window(struct power_curve *curve, const struct sensor_stats *sensor)
{
    struct power_point *points = curve->points.items;
    struct reading from = curve->window.from;
    size_t kept = curve->ready;
    for (size_t i = curve->ready; i < curve->points.count; i++) {
        struct reading reading = points[i].reading;
        if (i + 1 < curve->points.count &&
            !crosses_an_end(sensor->range, from, points[i + 1].reading))
            continue;
        points[kept++] =
            (struct power_point){reading, fmin(mean_watts(from, reading), sensor->peak_w)};
        from = reading;
    }
    curve->points.count = kept;
}

void power_curve_flush(struct power_curve *curve, const struct sensor_stats *sensor)
{
    bool has_spike = false;
    for (size_t i = curve->ready; i < curve->points.count; i++)
        has_spike |= curve->points.items[i].watts > (1 + ROUNDING) * sensor->peak_w;
    if (has_spike)
        merge_window(curve, sensor);
    curve->ready = curve->points.count;
}

void power_curve_add(struct power_curve *curve, const struct sensor_stats *sensor,
                     struct reading reading)
{
    struct reading before = curve->last;
    bool is_counter = reading_kind_of(sensor->best) == READING_JOULES;
    bool is_step = is_counter && curve->has_last;
    bool in_window =
        is_step && span_overlap_ns(sensor->range, (struct span){before.t_ns, reading.t_ns}) > 0;
    if (!in_window)
        power_curve_flush(curve, sensor);
    double watts = is_step ? mean_watts(before, reading) : is_counter ? NAN : reading.value;
    VEC_PUSH(&curve->points, (struct power_point){reading, watts});
    curve->last = reading;
    curve->has_last = true;
    if (!in_window)
        curve->ready = curve->points.count;
    else if (counter_window_add(&curve->window, before, reading))
        power_curve_flush(curve, sensor);
}
