/* A counter keeps a point for each step, unless a step exceeds the sensor's peak. The peak is taken
 * over windows, so that step's window then becomes one point. No energy is lost either way. */
#include "power/power_curve.h"

#include <math.h>

#define ROUNDING 1e-6

/* Makes the points of a finished window ready, and any that are before it. */
static void finish_window(struct power_curve *curve, const struct sensor_stats *sensor,
                          struct counter_window window)
{
    struct power_point *points = curve->points.items;
    size_t first = curve->ready;
    while (points[first].reading.t_ns <= window.read.from_ns)
        first++;
    size_t end = first;
    bool has_spike = false;
    for (; end < curve->points.count && points[end].reading.t_ns <= window.read.until_ns; end++)
        has_spike |= points[end].watts > (1 + ROUNDING) * sensor->peak_w;
    curve->ready = end;
    if (!has_spike || end - first == 1)
        return;

    /* The window has four steps or more, so these three points fit. */
    double watts = counter_watts(window.from, window.until);
    curve->ready = first;
    if (window.from.t_ns > window.read.from_ns)
        points[curve->ready++] = (struct power_point){window.from, watts};
    points[curve->ready++] = (struct power_point){window.until, watts};
    if (window.until.t_ns < window.read.until_ns)
        points[curve->ready++] = points[end - 1];
    memmove(points + curve->ready, points + end, (curve->points.count - end) * sizeof *points);
    curve->points.count -= end - curve->ready;
}

void power_curve_flush(struct power_curve *curve, const struct sensor_stats *sensor)
{
    struct counter_window window;
    if (counter_windows_flush(&curve->windows, &window))
        finish_window(curve, sensor, window);
    curve->windows = (struct counter_windows){0};
    curve->ready = curve->points.count;
}

void power_curve_add(struct power_curve *curve, const struct sensor_stats *sensor,
                     struct reading reading)
{
    struct reading before = curve->last;
    bool is_counter = reading_kind_of(sensor->best) == READING_JOULES;
    bool is_step = is_counter && curve->has_last;
    double watts = is_step ? counter_watts(before, reading) : is_counter ? NAN : reading.value;
    VEC_PUSH(&curve->points, (struct power_point){reading, watts});
    curve->last = reading;
    curve->has_last = true;
    if (!is_step || span_overlap_ns(sensor->range, (struct span){before.t_ns, reading.t_ns}) <= 0) {
        power_curve_flush(curve, sensor);
        return;
    }
    struct counter_window finished[MAX_FINISHED_WINDOWS];
    size_t count = counter_windows_add(&curve->windows, sensor->range, before, reading, finished);
    for (size_t i = 0; i < count; i++)
        finish_window(curve, sensor, finished[i]);
}
