/* Scores every phase in every half second, and finds the best smooth path through those scores by
 * the Viterbi algorithm. The loss has many local minima in the phase, so Gauss-Newton steps can
 * only refine this path. */
#include "energy/clock/phase_tracking.h"

#include <math.h>

#define PHASES 24
#define APERTURE_PHASES 6 /* wider than most apertures, to tolerate an error of phase */
#define BATCH 64          /* pulses */
#define BLOCK_S 0.5
#define KNOT_S 1.5
#define MAX_MOVE 5    /* phases from block to block */
#define MOVE_COST 0.3 /* in log likelihood, for a move of one phase; it grows with the square */

struct track {
    const struct fit *fit;
    struct response response; /* with the rate, and phase 0 */
    size_t block_count;
    double (*gain)[PHASES];
};

static size_t block_of(const struct track *track, double t_s)
{
    double block = (t_s - track->fit->problem->first_s) / BLOCK_S;
    return (size_t)CLAMP(block, 0, (double)track->block_count - 1);
}

/* The changes of power within a bin: their sum, and the part that misses the bin by coming late. */
struct edges {
    float step_w, late_w;
};

/* Where a pulse's two edges fall, and what each adds there. */
struct placed_pulse {
    int32_t bins[2];
    struct edges edges[2];
};

static inline struct placed_pulse place_pulse(const struct pulse *pulse, const double *column_w,
                                              double origin_s, double bins_per_s, double last)
{
    prefetch_after(pulse);
    float watts = pulse->height * (float)column_w[pulse->column];
    double from = MIN((pulse->start_s - origin_s) * bins_per_s, last);
    double until = MIN((pulse->end_s - origin_s) * bins_per_s, last);
    int32_t first = (int32_t)from, second = (int32_t)until;
    return (struct placed_pulse){
        {first, second},
        {{watts, watts * (float)(from - first)}, {-watts, -watts * (float)(until - second)}}};
}

static inline void add_pulse(struct edges *bins, const struct placed_pulse *pulse)
{
    int32_t first = pulse->bins[0], second = pulse->bins[1];
    bins[first].step_w += pulse->edges[0].step_w;
    bins[first].late_w += pulse->edges[0].late_w;
    bins[second].step_w += pulse->edges[1].step_w;
    bins[second].late_w += pulse->edges[1].late_w;
}

/* Bins the modelled power over `count` ticks, PHASES bins to a tick, with a spare tick at each
 * end. */
static float *bin_power(const struct track *track, size_t count)
{
    const struct fit_problem *problem = track->fit->problem;
    const double *column_w = track->fit->model.watts;
    double bins_per_s = track->response.clock_hz * PHASES;
    double origin_s = problem->first_s - PHASES / bins_per_s;
    size_t bin_count = (count + 2) * PHASES;
    /* Add the edges and then integrate, so that a pulse's cost does not depend on its length. */
    struct edges *edges = new_array(bin_count + 1, sizeof *edges);
    double last = (double)MIN(bin_count, INT32_MAX);
    /* In batches, so that no load waits for the long calculation of a store's address. */
    for (size_t first = 0; first < problem->pulses.count; first += BATCH) {
        struct placed_pulse batch[BATCH];
        size_t size = MIN(BATCH, problem->pulses.count - first);
        for (size_t i = 0; i < size; i++)
            batch[i] = place_pulse(&problem->pulses.items[first + i], column_w, origin_s,
                                   bins_per_s, last);
        for (size_t i = 0; i < size; i++)
            add_pulse(edges, &batch[i]);
    }
    float *bins = (float *)edges; /* each is written after its edges were read */
    double level_w = 0;
    for (size_t bin = 0; bin < bin_count; bin++) {
        level_w += edges[bin].step_w;
        bins[bin] = (float)level_w - edges[bin].late_w;
    }
    return bins;
}

/* The filter's output at one tick: for each phase, and for an aperture as wide as the tick. */
struct tick_outputs {
    float aliased_w[PHASES], unaliased_w;
};

static inline float mean_around(const float *bin, int aperture)
{
    float sum = 0;
    for (int i = 0; i < aperture; i++)
        sum += bin[i - aperture / 2];
    return sum * (1 / (float)aperture);
}

static struct tick_outputs *filter_phases(const struct track *track, size_t count)
{
    const float denormal_guard = 1e-12F;
    float *bins = bin_power(track, count);
    struct tick_outputs *outputs = resize_array(NULL, count, sizeof *outputs), state = {0};
    float decay = (float)response_decay(&track->response, 1 / track->response.clock_hz);
    for (size_t i = 0; i < count; i++) {
        const float *tick = bins + (i + 1) * PHASES;
        float kept = i ? decay : 0;
        for (int phase = 0; phase < PHASES; phase++)
            state.aliased_w[phase] = kept * state.aliased_w[phase] + denormal_guard +
                                     (1 - kept) * mean_around(tick + phase, APERTURE_PHASES);
        state.unaliased_w =
            kept * state.unaliased_w + denormal_guard + (1 - kept) * mean_around(tick, PHASES);
        outputs[i] = state;
    }
    free(bins);
    return outputs;
}

/* The means over a span, which is given in ticks. A value holds until its phase's next tick. */
static struct tick_outputs read_phases(const struct tick_outputs *outputs, size_t count,
                                       double from, double until)
{
    struct tick_outputs mean = {0};
    float width = (float)(until - from), per_tick = 1 / width;
    for (int64_t i = (int64_t)floor(from) - 1; (double)i < until; i++) {
        const struct tick_outputs *tick = &outputs[CLAMP(i, 0, (int64_t)count - 1)];
        float start = (float)((double)i - from);
        for (int phase = 0; phase < PHASES; phase++) {
            float begin = start + (float)phase / PHASES;
            float overlap = CLAMP(begin + 1, 0, width) - CLAMP(begin, 0, width);
            mean.aliased_w[phase] += overlap * per_tick * tick->aliased_w[phase];
        }
        mean.unaliased_w +=
            (CLAMP(start + 1, 0, width) - CLAMP(start, 0, width)) * per_tick * tick->unaliased_w;
    }
    return mean;
}

static void score_phases(struct track *track)
{
    const struct fit *fit = track->fit;
    const struct fit_problem *problem = fit->problem;
    double rate_hz = track->response.clock_hz;
    size_t count = (size_t)((problem->last_s - problem->first_s) * rate_hz) + 2;
    struct tick_outputs *outputs = filter_phases(track, count);
    struct read_timing timing =
        response_read_timing(&track->response, 1 / rate_hz, -problem->first_s);

    /* The watts are still rough, so the aliasing that they predict is shrunk towards zero. */
    const double shrinkage = 0.7;
    for (size_t i = 0; i < problem->readings.count; i++) {
        const struct residual *residual = &fit->residuals[i];
        if (!residual->fitted)
            continue;
        const struct observation *reading = &problem->readings.items[i];
        struct read_span span = read_timing_span(&timing, reading);
        struct tick_outputs read =
            read_phases(outputs, count, span.from_s * rate_hz, span.until_s * rate_hz);
        double residual_w = residual->watts + fit->dynamic_w[i] - read.unaliased_w;
        double *gain = track->gain[block_of(track, reading->stamp_s)];
        for (int phase = 0; phase < PHASES; phase++)
            gain[phase] += noise_gain(
                residual_w, residual_w - shrinkage * (read.aliased_w[phase] - read.unaliased_w),
                residual->variance);
    }
    free(outputs);
}

static int wrapped(int phase)
{
    return (phase % PHASES + PHASES) % PHASES;
}

/* Writes the path in cycles, unwrapped, and returns its gain. Overwrites the track's gains. */
static double find_path(struct track *track, double *path)
{
    signed char(*move_to)[PHASES] = new_array(track->block_count, sizeof *move_to);
    for (size_t block = 1; block < track->block_count; block++)
        for (int phase = 0; phase < PHASES; phase++) {
            double best = -INFINITY;
            for (int move = -MAX_MOVE; move <= MAX_MOVE; move++) {
                double gain =
                    track->gain[block - 1][wrapped(phase - move)] - MOVE_COST * move * move;
                if (gain > best) {
                    best = gain;
                    move_to[block][phase] = (signed char)move;
                }
            }
            track->gain[block][phase] += best;
        }

    const double *last = track->gain[track->block_count - 1];
    int phase = 0;
    for (int other = 1; other < PHASES; other++)
        phase = last[other] > last[phase] ? other : phase;
    double gain = last[phase];
    for (size_t block = track->block_count; block-- > 0;) {
        path[block] = (double)phase / PHASES;
        phase -= move_to[block][wrapped(phase)];
    }
    free(move_to);
    return gain;
}

/* Local linear regression with Gaussian weights, at a position given in blocks. */
static double path_at(const double *path, size_t count, double position)
{
    double weights = 0, mean_x = 0, mean_y = 0, xx = 0, xy = 0;
    for (size_t block = 0; block < count; block++) {
        double x = (double)block + 0.5 - position, weight = exp(-x * x / 8);
        weights += weight;
        mean_x += weight * x;
        mean_y += weight * path[block];
        xx += weight * x * x;
        xy += weight * x * path[block];
    }
    mean_x /= weights;
    mean_y /= weights;
    double slope = (xy / weights - mean_x * mean_y) / (xx / weights - mean_x * mean_x + 0.01);
    return mean_y - slope * mean_x;
}

double clock_track_phase(const struct fit *fit, double rate_hz, struct response *response)
{
    double length_s = fit->problem->last_s - fit->problem->first_s;
    struct track track = {fit, fit->model.response, (size_t)(length_s / BLOCK_S) + 1, NULL};
    track.response.clock_hz = rate_hz;
    track.response.jitter_s = MAX(track.response.jitter_s, 0.5 / rate_hz);
    track.response.knot_count = (size_t)CLAMP(length_s / KNOT_S + 1.5, 2, MAX_KNOTS);
    memset(track.response.phase, 0, sizeof track.response.phase);
    track.gain = new_array(track.block_count, sizeof *track.gain);
    score_phases(&track);

    double *path = new_array(track.block_count, sizeof *path);
    double gain = find_path(&track, path);
    *response = track.response;
    for (size_t knot = 0; knot < response->knot_count; knot++)
        response->phase[knot] =
            path_at(path, track.block_count,
                    length_s / BLOCK_S * (double)knot / (double)(response->knot_count - 1));
    free(path);
    free(track.gain);
    return gain;
}
