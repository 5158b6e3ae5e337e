#include "energy/model/sensor_response.h"

#define GRID_TICKS_PER_READING 24
#define MIN_SUMMED_TICKS 12  /* a shorter span is read faster tick by tick */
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

/* With sharp edges, the grid would alias a loop's ripple into slow tones, however wide the blur.
 * The fit would match those to the readings. So each edge is a slope, one tick long. */
static struct aperture grid_aperture(double blur_s, double spacing_s)
{
    double width_s = spacing_s * fmax(1, round(blur_s / spacing_s));
    double slope_s = blur_s > 0 ? spacing_s : 0;
    double top_s = width_s - slope_s, base_s = width_s + slope_s;
    return (struct aperture){
        {-top_s / 2, top_s / 2, 1 / width_s}, {-base_s / 2, base_s / 2, 0}, slope_s > 0};
}

struct aperture response_aperture(const struct response *response, double spacing_s)
{
    if (response->clock_hz == 0)
        return grid_aperture(response->blur_s, spacing_s);
    double width_s = exp(response->parameter[LOG_APERTURE]);
    double share = response->parameter[TAIL_SHARE];
    return (struct aperture){
        {-width_s / 2, width_s / 2, (1 - share) / width_s},
        {TAIL_FROM * width_s, TAIL_UNTIL * width_s, share / ((TAIL_UNTIL - TAIL_FROM) * width_s)}};
}

double response_decay(const struct response *response, double spacing_s)
{
    return response->kind == RESPONSE_EXPONENTIAL ? exp(-spacing_s / smoothing_s(response)) : 0;
}

struct read_timing response_read_timing(const struct response *response, double spacing_s,
                                        double later_s)
{
    bool box = response->kind == RESPONSE_BOX;
    double min_jitter_s = response->clock_hz > 0 ? 0 : MAX(spacing_s, response->blur_s) / 2;
    /* Holding a value delays it by half a tick. The exponential filter's recursion cancels that
     * delay; a box needs this shift. */
    return (struct read_timing){.dejittered = response->dejittered,
                                .shift_s = later_s - response->parameter[DELAY] +
                                           (box ? spacing_s / 2 : 0),
                                .width_s = box ? smoothing_s(response) : 0,
                                .jitter_s = MAX(response->jitter_s, min_jitter_s)};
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
    ticks->is_even = response->clock_hz == 0;
    if (ticks->is_even)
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

inline size_t ticks_before(const struct ticks *ticks, double t_s)
{
    const double *times_s = ticks->times_s.items;
    int64_t last = (int64_t)ticks->times_s.count - 1;
    /* The phase drifts, so the first guess is corrected by how far off its tick is. */
    double per_s = 1 / ticks->spacing_s;
    int64_t i = (int64_t)CLAMP((t_s - times_s[0]) * per_s, 0, (double)last);
    if (!ticks->is_even)
        i = (int64_t)CLAMP((double)i + (t_s - times_s[i]) * per_s, 0, (double)last);
    while (i > 0 && times_s[i] > t_s)
        i--;
    while (i < last && times_s[i + 1] <= t_s)
        i++;
    return (size_t)i;
}

void ticks_smooth(const struct ticks *ticks, const struct response *response, const float *samples,
                  float *smoothed)
{
    const float denormal_guard = 1e-12F; /* arithmetic on denormal numbers is very slow */
    float decay = (float)response_decay(response, ticks->spacing_s), input_weight = 1 - decay;
    size_t count = ticks->times_s.count, i = 1;
    if (decay < denormal_guard) {
        memmove(smoothed, samples, count * sizeof *smoothed);
        return;
    }
    /* Two ticks at a time, which halves the chain of dependent operations. */
    float state = smoothed[0] = samples[0], decay_of_two = decay * decay;
    for (; i + 1 < count; i += 2) {
        float first = input_weight * samples[i] + denormal_guard;
        float both = decay * first + (input_weight * samples[i + 1] + denormal_guard);
        smoothed[i] = decay * state + first;
        smoothed[i + 1] = state = decay_of_two * state + both;
    }
    if (i < count)
        smoothed[i] = decay * state + input_weight * samples[i];
}

static double sum_of(const float *values, size_t count)
{
    double sums[4] = {0}; /* independent sums, which the processor can pipeline */
    size_t i = 0;
    for (; i + 4 <= count; i += 4)
        for (size_t lane = 0; lane < 4; lane++)
            sums[lane] += values[i + lane];
    for (; i < count; i++)
        sums[0] += values[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* A tick's value holds until the next tick. */
static double read_mean(const struct ticks *ticks, const float *values, struct read_span span)
{
    const double *times_s = ticks->times_s.items;
    size_t i = ticks_before(ticks, span.from_s), last = ticks->times_s.count - 1;
    double sum = 0, t_s = span.from_s;
    if (ticks->is_even && span.until_s - span.from_s > MIN_SUMMED_TICKS * ticks->spacing_s) {
        size_t end = ticks_before(ticks, span.until_s);
        if (end > i) {
            sum = (times_s[i + 1] - t_s) * values[i] +
                  ticks->spacing_s * sum_of(values + i + 1, end - i - 1);
            t_s = times_s[end];
            i = end;
        }
    }
    for (; i < last && times_s[i + 1] < span.until_s; i++) {
        sum += (times_s[i + 1] - t_s) * values[i];
        t_s = times_s[i + 1];
    }
    return (sum + (span.until_s - t_s) * values[i]) / (span.until_s - span.from_s);
}

void ticks_read(const struct ticks *ticks, const struct response *response,
                const struct fit_problem *problem, const float *smoothed, double later_s,
                double *out)
{
    struct read_timing timing = response_read_timing(response, ticks->spacing_s, later_s);
    for (size_t i = 0; i < problem->readings.count; i++) {
        struct read_span span = read_timing_span(&timing, &problem->readings.items[i]);
        out[i] = span.from_s < span.until_s ? read_mean(ticks, smoothed, span) : 0;
    }
}
