/* Scores every phase in every half second, and finds the best smooth path through those scores by
 * the Viterbi algorithm. The loss has many local minima in the phase, so Gauss-Newton steps can
 * only refine this path. */
#include "energy/clock/phase_tracking.h"

#include <math.h>

#define PHASES 24
#define APERTURE_PHASES 6 /* wider than most apertures, to tolerate an error of phase */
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

static void add_edge(float *bins, size_t bin_count, double position, double watts)
{
    size_t bin = MIN((size_t)position, bin_count);
    double late = position - (double)bin;
    bins[bin] += (float)(watts * (1 - late));
    bins[bin + 1] += (float)(watts * late);
}

/* Bins the modelled power over `count` ticks, PHASES bins to a tick, with a spare tick at each
 * end. */
static float *bin_power(const struct track *track, size_t count)
{
    const struct fit_problem *problem = track->fit->problem;
    double bins_per_s = track->response.clock_hz * PHASES;
    size_t bin_count = (count + 2) * PHASES;
    /* Add the edges and then integrate, so that a pulse's cost does not depend on its length. */
    float *bins = new_array(bin_count + 2, sizeof *bins);
    VEC_EACH (pulse, &problem->pulses) {
        double watts = pulse->height * track->fit->model.watts[pulse->column];
        add_edge(bins, bin_count, (pulse->start_s - problem->first_s) * bins_per_s + PHASES, watts);
        add_edge(bins, bin_count, (pulse->end_s - problem->first_s) * bins_per_s + PHASES, -watts);
    }
    double level_w = 0;
    for (size_t bin = 0; bin < bin_count; bin++)
        bins[bin] = (float)(level_w += bins[bin]);
    return bins;
}

static void predict(const struct track *track, struct ticks *ticks, const float *bins, int phase,
                    int aperture, double *dynamic_w)
{
    for (size_t i = 0; i < ticks->times_s.count; i++) {
        const float *seen = bins + (i + 1) * PHASES + phase - aperture / 2;
        float sum = 0;
        for (int bin = 0; bin < aperture; bin++)
            sum += seen[bin];
        ticks->values.items[i] = sum / (float)aperture;
    }
    ticks_smooth(ticks, &track->response);
    /* Reading earlier is the same as ticking later. */
    ticks_read(ticks, &track->response, track->fit->problem, -ticks->spacing_s * phase / PHASES,
               dynamic_w);
}

static void score_phases(struct track *track)
{
    const struct fit *fit = track->fit;
    const struct fit_problem *problem = fit->problem;
    size_t count = problem->readings.count;
    struct ticks ticks = {.width = 1};
    ticks_place(&ticks, &track->response, problem);
    VEC_EXTEND(&ticks.values, ticks.times_s.count);
    float *bins = bin_power(track, ticks.times_s.count);
    double *unaliased_w = new_array(count, sizeof *unaliased_w),
           *aliased_w = new_array(count, sizeof *aliased_w);
    predict(track, &ticks, bins, 0, PHASES, unaliased_w);

    /* The watts are still rough, so the aliasing that they predict is shrunk towards zero. */
    const double shrinkage = 0.7;
    for (int phase = 0; phase < PHASES; phase++) {
        predict(track, &ticks, bins, phase, APERTURE_PHASES, aliased_w);
        for (size_t i = 0; i < count; i++) {
            const struct residual *residual = &fit->residuals[i];
            if (!residual->fitted)
                continue;
            double residual_w = residual->watts + fit->dynamic_w[i] - unaliased_w[i];
            double variance = residual->variance;
            track->gain[block_of(track, problem->readings.items[i].stamp_s)][phase] +=
                noise_loss(residual_w, variance) -
                noise_loss(residual_w - shrinkage * (aliased_w[i] - unaliased_w[i]), variance);
        }
    }
    free(bins);
    free(unaliased_w);
    free(aliased_w);
    ticks_free(&ticks);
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
