#include "energy/model/sensor_response.h"

#include <math.h>

#define GRID_TICKS_PER_READING 24
#define MAX_GRID_TICKS 50000 /* only a window without readings is so long */

/* The tail's extent, in apertures from the tick. Most of it lies before the tick, because the
 * board's capacitors delay changes of power. */
#define TAIL_FROM (-2.0)
#define TAIL_UNTIL 1.0

static double smoothing_s(const struct response *response)
{
    return exp(response->parameter[LOG_SMOOTHING]);
}

double response_lag_s(const struct response *response)
{
    return response->parameter[DELAY] +
           smoothing_s(response) / (response->kind == RESPONSE_BOX ? 2 : 1);
}

size_t response_knot(const struct response *response, const struct fit_problem *problem, double t_s,
                     double *fraction)
{
    double last = (double)response->knot_count - 1;
    double position = (t_s - problem->first_s) / (problem->last_s - problem->first_s) * last;
    size_t knot = (size_t)CLAMP(position, 0, last - 1);
    *fraction = position - (double)knot;
    return knot;
}

void ticks_place(struct ticks *ticks, const struct response *response,
                 const struct fit_problem *problem)
{
    ticks->spacing_s = response->clock_hz > 0
                           ? 1 / response->clock_hz
                           : fmax(problem->period_s / GRID_TICKS_PER_READING,
                                  (problem->last_s - problem->first_s) / MAX_GRID_TICKS);
    size_t count = (size_t)((problem->last_s - problem->first_s) / ticks->spacing_s) + 2;
    VEC_RESERVE(&ticks->times_s, count);
    ticks->times_s.count = count;
    double *times_s = ticks->times_s.items;
    for (size_t i = 0; i < count; i++)
        times_s[i] = problem->first_s + (double)(int64_t)i * ticks->spacing_s;
    if (response->clock_hz == 0)
        return;
    double knot_s = (problem->last_s - problem->first_s) / (double)(response->knot_count - 1);
    for (size_t knot = 0, i = 0; knot + 1 < response->knot_count; knot++) {
        double from_s = problem->first_s + (double)knot * knot_s;
        double until_s = knot + 2 < response->knot_count ? from_s + knot_s : INFINITY;
        double slope = (response->phase[knot + 1] - response->phase[knot]) / knot_s;
        for (; i < count && times_s[i] < until_s; i++)
            times_s[i] +=
                (response->phase[knot] + slope * (times_s[i] - from_s)) * ticks->spacing_s;
    }
}

/* An interval around a tick, and the weight of one second inside it. */
struct box {
    double from_s, until_s, weight;
};

static inline double weighted_overlap(struct box box, double start_s, double end_s)
{
    double overlap_s = MIN(end_s, box.until_s) - MAX(start_s, box.from_s);
    return box.weight * MAX(overlap_s, 0);
}

void ticks_sample(struct ticks *ticks, const struct response *response,
                  const struct fit_problem *problem, const double *watts)
{
    bool clocked = response->clock_hz > 0;
    double aperture_s =
        clocked ? exp(response->parameter[LOG_APERTURE])
                : ticks->spacing_s * fmax(1, round(response->blur_s / ticks->spacing_s));
    double share = clocked ? response->parameter[TAIL_SHARE] : 0;
    struct box core = {-aperture_s / 2, aperture_s / 2, (1 - share) / aperture_s};
    struct box tail = {TAIL_FROM * aperture_s, TAIL_UNTIL * aperture_s,
                       share / ((TAIL_UNTIL - TAIL_FROM) * aperture_s)};
    struct box support = clocked ? tail : core;

    size_t count = ticks->times_s.count, width = watts ? 1 : problem->column_count;
    ticks->width = width;
    ticks->values.count = count * width;
    VEC_RESERVE(&ticks->values, count * width);
    float *values = memset(ticks->values.items, 0, count * width * sizeof *values);
    const double *times_s = ticks->times_s.items;
    size_t first = 0;
    VEC_EACH (pulse, &problem->pulses) {
        while (first < count && times_s[first] + support.until_s <= pulse->start_s)
            first++;
        double height = watts ? pulse->height * watts[pulse->column] : pulse->height;
        float *column = watts ? values : values + pulse->column;
        for (size_t i = first; i < count && times_s[i] + support.from_s < pulse->end_s; i++) {
            double start_s = pulse->start_s - times_s[i], end_s = pulse->end_s - times_s[i];
            column[i * width] += (float)(height * (weighted_overlap(core, start_s, end_s) +
                                                   weighted_overlap(tail, start_s, end_s)));
        }
    }
}

void ticks_smooth(struct ticks *ticks, const struct response *response)
{
    if (response->kind != RESPONSE_EXPONENTIAL)
        return;
    const float denormal_guard = 1e-12F; /* arithmetic on denormal numbers is very slow */
    float decay = (float)exp(-ticks->spacing_s / smoothing_s(response)), input_weight = 1 - decay;
    size_t width = ticks->width;
    /* One signal is the common case, and its state can stay in a register. */
    float *values = ticks->values.items, state = values[0];
    for (size_t i = 1; width == 1 && i < ticks->times_s.count; i++)
        values[i] = state = decay * state + (input_weight * values[i] + denormal_guard);
    for (size_t i = 1; width > 1 && i < ticks->times_s.count; i++) {
        float *restrict now = values + i * width;
        const float *restrict before = now - width;
        for (size_t c = 0; c < width; c++)
            now[c] = decay * before[c] + (input_weight * now[c] + denormal_guard);
    }
}

/* The last tick at or before a time, or the first tick. */
static size_t tick_before(const struct ticks *ticks, double t_s)
{
    const double *times_s = ticks->times_s.items;
    size_t last = ticks->times_s.count - 1;
    size_t i = (size_t)CLAMP((t_s - times_s[0]) / ticks->spacing_s, 0, (double)last);
    while (i > 0 && times_s[i] > t_s)
        i--;
    while (i < last && times_s[i + 1] <= t_s)
        i++;
    return i;
}

/* Adds each signal's mean over a span to `out`. A tick's value holds until the next tick. */
static void read_mean(const struct ticks *ticks, double from_s, double until_s, double *out)
{
    size_t width = ticks->width, count = ticks->times_s.count;
    double t_s = from_s;
    for (size_t i = tick_before(ticks, from_s); t_s < until_s; i++) {
        double next_s = i + 1 < count ? MIN(ticks->times_s.items[i + 1], until_s) : until_s;
        double weight = (next_s - t_s) / (until_s - from_s);
        for (size_t c = 0; c < width; c++)
            out[c] += weight * ticks->values.items[i * width + c];
        t_s = next_s;
    }
}

void ticks_read(const struct ticks *ticks, const struct response *response,
                const struct fit_problem *problem, double later_s, double *out)
{
    bool box = response->kind == RESPONSE_BOX;
    double width_s = box ? smoothing_s(response) : 0;
    /* Holding a value delays it by half a tick. The exponential filter's recursion cancels that
     * delay; a box needs this shift. */
    double shift_s = later_s - response->parameter[DELAY] + (box ? ticks->spacing_s / 2 : 0);
    double jitter_s = MAX(response->jitter_s,
                          response->clock_hz > 0 ? 0 : MAX(ticks->spacing_s, response->blur_s) / 2);
    memset(out, 0, problem->readings.count * ticks->width * sizeof *out);
    VEC_EACH (reading, &problem->readings) {
        double t_s = (response->dejittered ? reading->dejittered_s : reading->stamp_s) + shift_s;
        double span_s = width_s + reading->span_s;
        /* The widths of the box and the jitter add in quadrature. */
        double margin_s = (sqrt(span_s * span_s + 4 * jitter_s * jitter_s) - span_s) / 2;
        read_mean(ticks, t_s - span_s - margin_s, t_s + margin_s, out);
        out += ticks->width;
    }
}

void ticks_copy(struct ticks *to, const struct ticks *from)
{
    VEC_RESERVE(&to->times_s, from->times_s.count);
    VEC_RESERVE(&to->values, from->values.count);
    memcpy(to->times_s.items, from->times_s.items, from->times_s.count * sizeof(double));
    memcpy(to->values.items, from->values.items, from->values.count * sizeof(float));
    to->times_s.count = from->times_s.count;
    to->values.count = from->values.count;
    to->spacing_s = from->spacing_s;
    to->width = from->width;
}

void ticks_free(struct ticks *ticks)
{
    VEC_FREE(&ticks->times_s);
    VEC_FREE(&ticks->values);
}
