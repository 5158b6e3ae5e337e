#include "energy/model/tick_weights.h"

#include <math.h>

/* A smaller weight counts as 0, before it decays into denormal numbers, which are very slow. */
#define NEGLIGIBLE 1e-20
#define LANES 4 /* the floats in a vector register */

/* Finds the pulses that touch each of a series of spans, in order of time. */
struct sweep {
    const struct pulse *first, *next, *end; /* those from first to next start inside the span */
    VEC(const struct pulse *) running;      /* these started before it */
};

static struct sweep sweep_start(const struct fit_problem *problem)
{
    const struct pulse *first = problem->pulses.items;
    return (struct sweep){first, first, first ? first + problem->pulses.count : NULL};
}

static inline void sweep_to(struct sweep *sweep, double from_s, double until_s)
{
    size_t kept = 0;
    VEC_EACH (pulse, &sweep->running)
        if ((*pulse)->end_s > from_s)
            sweep->running.items[kept++] = *pulse;
    sweep->running.count = kept;
    const struct pulse *next = sweep->first, *end = sweep->end;
    for (; next != end && next->start_s < from_s; next++) {
        prefetch_after(next);
        if (next->end_s > from_s)
            VEC_PUSH(&sweep->running, next);
    }
    sweep->first = next;
    for (; next != end && next->start_s < until_s; next++)
        prefetch_after(next);
    sweep->next = next;
}

/* The length of the part of a span that lies in a box, without a branch. */
#define OVERLAP(start, end, from, until) (CLAMP(end, from, until) - CLAMP(start, from, until))

static inline double box_weight(struct aperture_box box, double start_s, double end_s)
{
    return box.weight * OVERLAP(start_s, end_s, box.from_s, box.until_s);
}

/* The integral of a step from 0 to 1 that rises evenly from `from_s`, over `rise_s`. */
static inline double ramp_integral_s(double start_s, double end_s, double from_s, double rise_s)
{
    double until_s = from_s + rise_s;
    double a_s = CLAMP(start_s, from_s, until_s), b_s = CLAMP(end_s, from_s, until_s);
    return (b_s - a_s) * ((a_s + b_s) / 2 - from_s) * (1 / rise_s) + MAX(end_s, until_s) -
           MAX(start_s, until_s);
}

static inline double trapezoid_weight(struct aperture aperture, double start_s, double end_s)
{
    struct aperture_box top = aperture.core, base = aperture.tail;
    double rise_s = top.from_s - base.from_s;
    return top.weight * (ramp_integral_s(start_s, end_s, base.from_s, rise_s) -
                         ramp_integral_s(start_s, end_s, top.until_s, rise_s));
}

static inline struct tick_weight weight_of(const struct pulse *pulse, struct aperture aperture,
                                           double t_s)
{
    double start_s = pulse->start_s - t_s, end_s = pulse->end_s - t_s;
    double share = aperture.is_trapezoid ? trapezoid_weight(aperture, start_s, end_s)
                                         : box_weight(aperture.core, start_s, end_s) +
                                               box_weight(aperture.tail, start_s, end_s);
    return (struct tick_weight){pulse->column, pulse->height * (float)share};
}

/* Leaves one entry for each column, and returns their number. `sums` is all 0 before and after. */
static size_t merge_columns(struct tick_weight *entries, size_t count, float *sums,
                            size_t column_count)
{
    for (size_t i = 0; i < count; i++)
        sums[entries[i].column] += entries[i].weight;
    size_t kept = 0;
    for (uint32_t column = 0; column < column_count; column++)
        if (sums[column] != 0)
            entries[kept++] = (struct tick_weight){column, sums[column]};
    memset(sums, 0, column_count * sizeof *sums);
    return kept;
}

static void fill_rows(struct tick_weights *weights, struct aperture aperture,
                      const struct fit_problem *problem)
{
    /* A clock's weights change with each step of the fit, so merging pays less there. */
    size_t columns = problem->column_count;
    size_t max_unmerged = weights->response.clock_hz > 0 ? columns : columns / 8;
    struct sweep sweep = sweep_start(problem);
    size_t count = 0;
    float sums[MAX_COLUMNS] = {0};
    weights->row_starts.count = weights->ticks.times_s.count + 1;
    VEC_RESERVE(&weights->row_starts, weights->row_starts.count);
    for (size_t tick = 0; tick < weights->ticks.times_s.count; tick++) {
        double t_s = weights->ticks.times_s.items[tick];
        sweep_to(&sweep, t_s + aperture.tail.from_s, t_s + aperture.tail.until_s);
        size_t length = sweep.running.count + (size_t)(sweep.next - sweep.first);
        VEC_RESERVE(&weights->entries, count + length);
        struct tick_weight *row = weights->entries.items + count, *entry = row;
        VEC_EACH (pulse, &sweep.running)
            *entry++ = weight_of(*pulse, aperture, t_s);
        for (const struct pulse *pulse = sweep.first; pulse != sweep.next; pulse++)
            *entry++ = weight_of(pulse, aperture, t_s);
        weights->row_starts.items[tick] = count;
        count += length > max_unmerged ? merge_columns(row, length, sums, columns) : length;
    }
    *VEC_LAST(&weights->row_starts) = weights->entries.count = count;
    VEC_FREE(&sweep.running);
}

static bool samples_alike(const struct response *a, const struct response *b)
{
    if (a->clock_hz == 0 || b->clock_hz == 0)
        return a->clock_hz == b->clock_hz && a->blur_s == b->blur_s;
    bool alike = a->clock_hz == b->clock_hz && a->knot_count == b->knot_count &&
                 a->parameter[LOG_APERTURE] == b->parameter[LOG_APERTURE] &&
                 a->parameter[TAIL_SHARE] == b->parameter[TAIL_SHARE];
    for (size_t knot = 0; alike && knot < a->knot_count; knot++)
        alike = a->phase[knot] == b->phase[knot];
    return alike;
}

void tick_weights_update(struct tick_weights *weights, const struct response *response,
                         const struct fit_problem *problem)
{
    if (weights->row_starts.count && weights->pulse_revision == problem->pulse_revision &&
        samples_alike(&weights->response, response))
        return;
    weights->response = *response;
    weights->pulse_revision = problem->pulse_revision;
    ticks_place(&weights->ticks, response, problem);
    fill_rows(weights, response_aperture(response, weights->ticks.spacing_s), problem);
}

void tick_weights_sample(const struct tick_weights *weights, const double *watts, float *samples)
{
    const struct tick_weight *entries = weights->entries.items;
    const size_t *starts = weights->row_starts.items;
    for (size_t tick = 0; tick < weights->ticks.times_s.count; tick++) {
        double sum_w = 0;
        for (size_t i = starts[tick]; i < starts[tick + 1]; i++)
            sum_w += entries[i].weight * watts[entries[i].column];
        samples[tick] = (float)sum_w;
    }
}

/* The exponential filter's state for each column, after the ticks before `next`. A box has no
 * state, and its decay is 0. */
struct column_filter {
    const struct tick_weights *weights;
    size_t column_count, next;
    double decay;
    double state[MAX_COLUMNS];
};

/* Adds a tick's input to the filter, times a factor. The first tick sets the filter's state. */
static inline void add_input(const struct column_filter *filter, size_t tick, double factor,
                             double *sums)
{
    const struct tick_weight *entries = filter->weights->entries.items;
    const size_t *starts = filter->weights->row_starts.items;
    factor *= tick ? 1 - filter->decay : 1;
    size_t i = starts[tick], end = starts[tick + 1];
    /* Where speculative store bypass is off, as in many virtual machines, a load waits for the
     * addresses of all earlier stores. So several entries are loaded before any is added. */
    for (; i + 4 <= end; i += 4) {
        struct tick_weight a = entries[i], b = entries[i + 1], c = entries[i + 2],
                           d = entries[i + 3];
        sums[a.column] += factor * a.weight;
        sums[b.column] += factor * b.weight;
        sums[c.column] += factor * c.weight;
        sums[d.column] += factor * d.weight;
    }
    for (; i < end; i++)
        sums[entries[i].column] += factor * entries[i].weight;
}

static void filter_move_to(struct column_filter *filter, size_t next)
{
    if (next < filter->next) {
        memset(filter->state, 0, sizeof filter->state);
        filter->next = 0;
    }
    double kept = pow(filter->decay, (double)(next - filter->next));
    for (size_t c = 0; c < filter->column_count; c++) {
        double state = kept * filter->state[c];
        filter->state[c] = fabs(state) > NEGLIGIBLE ? state : 0;
    }
    double factor = 1;
    for (size_t tick = next; tick-- > filter->next && factor > NEGLIGIBLE;) {
        add_input(filter, tick, factor, filter->state);
        factor *= filter->decay;
    }
    filter->next = next;
}

/* Runs backwards through the ticks of the span. `factor` is then the weight that the mean over the
 * span gives to the filter's state at that tick, directly and through all later ticks. */
static void read_columns(struct column_filter *filter, struct read_span span, double *out)
{
    const struct ticks *ticks = &filter->weights->ticks;
    size_t first = ticks_before(ticks, span.from_s);
    double factor = 0, until_s = span.until_s, per_s = 1 / (span.until_s - span.from_s);
    for (size_t tick = ticks_before(ticks, until_s) + 1; tick-- > first;) {
        double from_s = tick > first ? ticks->times_s.items[tick] : span.from_s;
        factor = factor * filter->decay + (until_s - from_s) * per_s;
        add_input(filter, tick, factor, out);
        until_s = from_s;
    }
    if (filter->decay == 0)
        return;
    filter_move_to(filter, first);
    for (size_t c = 0; c < filter->column_count; c++)
        out[c] += factor * filter->decay * filter->state[c];
}

void tick_weights_read(const struct tick_weights *weights, const struct response *response,
                       const struct fit_problem *problem, double *out, size_t stride)
{
    double spacing_s = weights->ticks.spacing_s;
    struct column_filter filter = {weights, problem->column_count,
                                   .decay = response_decay(response, spacing_s)};
    struct read_timing timing = response_read_timing(response, spacing_s, 0);
    for (size_t i = 0; i < problem->readings.count; i++) {
        struct read_span span = read_timing_span(&timing, &problem->readings.items[i]);
        if (span.from_s < span.until_s)
            read_columns(&filter, span, out + i * stride);
    }
}

#define DETACH(vec)                                                                                \
    ((vec)->items = copy_array((vec)->items, (vec)->count, VEC_ITEM_SIZE(vec)),                    \
     (vec)->capacity = (vec)->count)

void tick_weights_copy(struct tick_weights *to, const struct tick_weights *from)
{
    *to = *from;
    DETACH(&to->ticks.times_s);
    DETACH(&to->row_starts);
    DETACH(&to->entries);
}

void tick_weights_free(struct tick_weights *weights)
{
    VEC_FREE(&weights->ticks.times_s);
    VEC_FREE(&weights->row_starts);
    VEC_FREE(&weights->entries);
}

/* The cores and then the tails of several apertures, laid out for vector instructions. */
struct box_lanes {
    float from_s[2 * LANES], until_s[2 * LANES], weight[2 * LANES];
};

static void set_lane(struct box_lanes *boxes, size_t lane, struct aperture_box box)
{
    boxes->from_s[lane] = (float)box.from_s;
    boxes->until_s[lane] = (float)box.until_s;
    boxes->weight[lane] = (float)box.weight;
}

static inline void add_overlaps(float *restrict joules, const struct box_lanes *boxes,
                                const struct pulse *pulse, double t_s, const double *watts)
{
    float start_s = (float)(pulse->start_s - t_s), end_s = (float)(pulse->end_s - t_s);
    float pulse_w = pulse->height * (float)watts[pulse->column];
#pragma GCC unroll 2 /* or GCC unrolls it fully before it would vectorise it */
    for (int lane = 0; lane < 2 * LANES; lane++)
        joules[lane] +=
            pulse_w * OVERLAP(start_s, end_s, boxes->from_s[lane], boxes->until_s[lane]);
}

void ticks_sample_variants(const struct ticks *ticks,
                           const struct aperture apertures[APERTURE_VARIANTS],
                           const struct fit_problem *problem, const double *watts, float *samples)
{
    struct box_lanes boxes = {0};
    double from_s = 0, until_s = 0;
    for (size_t variant = 0; variant < APERTURE_VARIANTS; variant++) {
        set_lane(&boxes, variant, apertures[variant].core);
        set_lane(&boxes, LANES + variant, apertures[variant].tail);
        from_s = MIN(from_s, apertures[variant].tail.from_s);
        until_s = MAX(until_s, apertures[variant].tail.until_s);
    }
    struct sweep sweep = sweep_start(problem);
    for (size_t tick = 0; tick < ticks->times_s.count; tick++) {
        double t_s = ticks->times_s.items[tick];
        sweep_to(&sweep, t_s + from_s, t_s + until_s);
        float joules[2 * LANES] = {0};
        VEC_EACH (pulse, &sweep.running)
            add_overlaps(joules, &boxes, *pulse, t_s, watts);
        for (const struct pulse *pulse = sweep.first; pulse != sweep.next; pulse++)
            add_overlaps(joules, &boxes, pulse, t_s, watts);
        for (size_t core = 0, tail = LANES; core < APERTURE_VARIANTS; core++, tail++)
            samples[core * ticks->times_s.count + tick] =
                boxes.weight[core] * joules[core] + boxes.weight[tail] * joules[tail];
    }
    VEC_FREE(&sweep.running);
}
