/* A counter keeps a point for each step, unless a step exceeds the sensor's peak. That is jitter,
 * since the peak is taken over windows, so the step's whole window becomes one point. */
#include "power/power_curve.h"

#include <math.h>

#define ROUNDING 1e-6

static double mean_watts(struct reading from, struct reading until)
{
    return (until.value - from.value) / ns_to_s(until.t_ns - from.t_ns);
}

void power_curve_flush(struct power_curve *curve, const struct sensor_stats *sensor)
{
    bool has_spike = false;
    for (size_t i = curve->ready; i < curve->points.count; i++)
        has_spike |= curve->points.items[i].watts > (1 + ROUNDING) * sensor->peak_w;
    if (has_spike) {
        struct reading from = curve->window.from;
        double watts = mean_watts(from, curve->last);
        /* What is left at the end of a run can be too short to average the jitter away. */
        if (ns_to_s(curve->last.t_ns - from.t_ns) < COUNTER_WINDOW_S)
            watts = fmin(watts, sensor->peak_w);
        curve->points.count = curve->ready;
        VEC_PUSH(&curve->points, (struct power_point){curve->last, watts});
    }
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
