/* A wrong lock is worse than none: it gives wrong watts with narrow intervals. So a lock is fitted
 * to two thirds of the readings, in interleaved blocks, and must pass three tests:
 *
 *   1. It predicts the held-out third better than the fit without a clock.
 *   2. It predicts that third better than the same clock at any other phase.
 *   3. The aliasing that it explains is broadband.
 *
 * Tests 2 and 3 are for tight loops, which alias into a few steady tones. Held-out readings then
 * repeat the training readings, and a wrong phase or rate fits both by giving each kernel its
 * neighbour's power. */
#include "energy/clock/clock_recovery.h"

#include <math.h>

#include "energy/clock/phase_tracking.h"
#include "energy/clock/rate_search.h"
#include "energy/clock/whiteness.h"
#include "energy/model/gauss_newton.h"

#define MAX_PERIOD_S 0.05 /* slower readings have too much jitter to resolve a tick */
#define MIN_READINGS 100
#define MAX_CANDIDATES_TRIED 2
#define MAX_STARTS 3
#define MAX_REFINEMENTS 3
#define MAX_SEARCH_INTERVAL 16 /* windows */
#define MIN_TRAINING_GAIN 20.0 /* in log likelihood */
#define MIN_WHITENESS 0.6
#define MAX_READING_GAIN 3.0
#define MIN_TRACK_GAIN 5.0
#define APERTURE_OF_TICK (1.0 / 6)
/* The gain on the held-out readings: in log likelihood per reading, and in standard errors. */
#define MIN_MEAN_GAIN 0.1
#define MIN_SIGNIFICANCE 3.5

/* Alternative phases, in cycles. They cover the whole cycle in steps of about one aperture. */
static const double shifts[] = {-0.14, 0.14, -0.29, 0.29, -0.43, 0.43};

static double *held_out_losses(const struct fit *fit)
{
    double *losses = new_array(fit->problem->readings.count, sizeof *losses);
    for (size_t i = 0; i < fit->problem->readings.count; i++)
        losses[i] = noise_loss(fit->residuals[i].innovation_w, fit->residuals[i].variance);
    return losses;
}

/* A paired test: whether `losses` are clearly lower than `other_losses` on the held-out
 * readings. */
static bool predicts_better(const struct fit *fit, const double *losses, const double *other_losses)
{
    double count = 0, sum = 0, squares = 0;
    for (size_t i = 0; i < fit->problem->readings.count; i++) {
        if (!fit_holds_out(fit, i) || !fit->problem->readings.items[i].usable)
            continue;
        double gain = CLAMP(other_losses[i] - losses[i], -MAX_READING_GAIN, MAX_READING_GAIN);
        count++;
        sum += gain;
        squares += gain * gain;
    }
    return count > 0 && sum > MIN_MEAN_GAIN * count &&
           sum > MIN_SIGNIFICANCE * sqrt(squares - sum * sum / count);
}

/* Refits the watts with the phase shifted. The delay shifts too, so each reading still follows the
 * same tick. */
static void fit_shifted(struct fit *fit, const struct model *model, double cycles)
{
    struct model shifted = *model;
    for (size_t knot = 0; knot < shifted.response.knot_count; knot++)
        shifted.response.phase[knot] += cycles;
    shifted.response.parameter[DELAY] -= cycles / shifted.response.clock_hz;
    fit_set_model(fit, &shifted);
    fit_optimize(fit, FREE_WATTS, 1);
}

/* With rough watts, tracking finds how the phase changes. In a loop it can miss a constant
 * offset. */
static void shift_to_best(struct fit *fit)
{
    struct model tracked = fit->model, best = tracked;
    double best_loss = fit_loss(fit);
    for (size_t i = 0; i < COUNT_OF(shifts); i++) {
        fit_shifted(fit, &tracked, shifts[i]);
        if (fit_loss(fit) < best_loss) {
            best_loss = fit_loss(fit);
            best = fit->model;
        }
    }
    fit_set_model(fit, &best);
}

/* Test 2. Also gives the shifted model that fits the training readings best. */
static bool phase_is_unique(struct fit *fit, struct model *best_alternative)
{
    struct model locked = fit->model;
    double *losses = held_out_losses(fit), best_loss = INFINITY;
    bool unique = true;
    for (size_t i = 0; i < COUNT_OF(shifts); i++) {
        fit_shifted(fit, &locked, shifts[i]);
        double *other_losses = held_out_losses(fit);
        unique &= predicts_better(fit, losses, other_losses);
        free(other_losses);
        if (!(fit_loss(fit) >= best_loss)) {
            best_loss = fit_loss(fit);
            *best_alternative = fit->model;
        }
    }
    free(losses);
    fit_set_model(fit, &locked);
    return unique;
}

static void fit_with_clock(struct fit *fit, const struct response *tracked,
                           const struct sensor_state *sensor)
{
    struct model model = fit->model;
    bool known = fabs(tracked->clock_hz - sensor->clock_hz) < 1;
    model.response = *tracked;
    model.prior_mean[LOG_APERTURE] =
        known ? sensor->log_aperture : log(APERTURE_OF_TICK / tracked->clock_hz);
    model.prior_mean[TAIL_SHARE] = known ? sensor->tail_share : DEFAULT_TAIL_SHARE;
    /* Start with a wide aperture, which widens the basin of convergence. */
    model.response.parameter[LOG_APERTURE] = model.prior_mean[LOG_APERTURE] + 0.3;
    model.response.parameter[TAIL_SHARE] = model.prior_mean[TAIL_SHARE];
    fit_set_model(fit, &model);
    fit_optimize(fit, FREE_WATTS, 1);
}

static bool paths_agree(const struct response *a, const struct response *b)
{
    const double near_cycles = 0.05;
    size_t apart = 0;
    for (size_t knot = 0; knot < a->knot_count; knot++)
        apart += fabs(remainder(a->phase[knot] - b->phase[knot], 1)) > near_cycles;
    return apart <= a->knot_count / 6; /* the phase is undetermined where nothing runs */
}

/* Alternates between tracking the phase and fitting the watts, until the loss stops falling. */
static void refine(struct fit *fit, const struct sensor_state *sensor)
{
    for (int round = 0; round < MAX_REFINEMENTS; round++) {
        struct model before = fit->model;
        double loss_before = fit_loss(fit);
        struct response tracked;
        clock_track_phase(fit, before.response.clock_hz, &tracked);
        if (round > 0 && paths_agree(&tracked, &before.response))
            break;
        fit_with_clock(fit, &tracked, sensor);
        fit_tune_timing(fit, fit->problem->period_s / 4);
        fit_optimize(fit, FREE_ALL, 2);
        fit_tune_timing(fit, 1 / tracked.clock_hz);
        fit_optimize(fit, FREE_ALL, 10);
        if (fit_loss(fit) > loss_before)
            fit_set_model(fit, &before);
        if (loss_before - fit_loss(fit) < MIN_TRAINING_GAIN)
            break;
    }
}

/* Test 3, on the difference between the locked and the unlocked predictions. */
static bool aliasing_is_broadband(const struct fit *fit, const struct residual *unlocked)
{
    size_t count = 0;
    double *explained_w = new_array(fit->problem->readings.count, sizeof *explained_w);
    for (size_t i = 0; i < fit->problem->readings.count; i++)
        if (fit->problem->readings.items[i].usable)
            explained_w[count++] = unlocked[i].watts - fit->residuals[i].watts;
    double whiteness = series_whiteness(explained_w, count);
    free(explained_w);
    return whiteness > MIN_WHITENESS;
}

static bool try_candidate(struct fit *fit, const struct response *tracked,
                          const struct sensor_state *sensor)
{
    struct model unlocked = fit->model, alternative;
    double *unlocked_losses = held_out_losses(fit), best_loss = fit_loss(fit);
    struct residual *unlocked_residuals =
        copy_array(fit->residuals, fit->problem->readings.count, sizeof *fit->residuals);
    fit_with_clock(fit, tracked, sensor);
    if (sensor->response.clock_hz == 0)
        shift_to_best(fit);
    bool locked = false;
    /* A phase that fails test 2 may be a local optimum, so restart from the best alternative. */
    for (int start = 0; start < MAX_STARTS && !locked; start++) {
        if (start > 0)
            fit_set_model(fit, &alternative);
        refine(fit, sensor);
        double *losses = held_out_losses(fit);
        bool accepted = predicts_better(fit, losses, unlocked_losses) &&
                        aliasing_is_broadband(fit, unlocked_residuals) &&
                        fit_loss(fit) < best_loss - MIN_TRAINING_GAIN;
        free(losses);
        if (!accepted)
            break;
        best_loss = fit_loss(fit);
        locked = phase_is_unique(fit, &alternative);
    }
    free(unlocked_losses);
    free(unlocked_residuals);
    if (!locked)
        fit_set_model(fit, &unlocked);
    return locked;
}

struct candidate {
    double gain;
    struct response tracked;
};

static int compare_candidates(const void *a, const void *b)
{
    return COMPARE(((const struct candidate *)b)->gain, ((const struct candidate *)a)->gain);
}

/* The rates that were refined in this window: a known one, and those of two searches. */
struct tried_rates {
    double hz[1 + 2 * (MAX_CANDIDATES_TRIED + 1)];
    size_t count;
};

static bool try_once(struct fit *fit, const struct response *tracked,
                     const struct sensor_state *sensor, struct tried_rates *tried)
{
    for (size_t i = 0; i < tried->count; i++)
        if (tried->hz[i] == tracked->clock_hz)
            return false;
    tried->hz[tried->count++] = tracked->clock_hz;
    return try_candidate(fit, tracked, sensor);
}

/* The most likely rate comes first in `rates_hz`. */
static bool try_rates(struct fit *fit, const double *rates_hz, size_t count,
                      const struct sensor_state *sensor, struct tried_rates *tried)
{
    fit->holding_out = true;
    fit_optimize(fit, FREE_WATTS, 1);
    struct candidate candidates[MAX_CANDIDATE_RATES];
    for (size_t i = 0; i < count; i++)
        candidates[i].gain = clock_track_phase(fit, rates_hz[i], &candidates[i].tracked);
    /* Rank a rate above its harmonics, which can track equally well while the watts are unknown. */
    for (size_t i = 0; i < count; i++)
        for (size_t other = 0; other < count; other++) {
            double ratio = rates_hz[i] / rates_hz[other];
            if (ratio > 1.5 && fabs(ratio - round(ratio)) < 1e-3 &&
                candidates[other].gain > candidates[i].gain / 2)
                candidates[i].gain = fmin(candidates[i].gain, 0.99 * candidates[other].gain);
        }
    struct response likeliest = candidates[0].tracked;
    qsort(candidates, count, sizeof *candidates, compare_candidates);
    for (size_t i = 0; i < MIN(count, MAX_CANDIDATES_TRIED) && candidates[i].gain > MIN_TRACK_GAIN;
         i++)
        if (try_once(fit, &candidates[i].tracked, sensor, tried))
            return true;
    /* A server's rough watts can be so wrong that the true rate tracks worse than its harmonics and
     * their fractions, or even worse than no clock. */
    bool is_promising = candidates[0].gain > MIN_TRACK_GAIN || rates_hz[0] == sensor->clock_hz;
    return is_promising && try_once(fit, &likeliest, sensor, tried);
}

static void start_over(struct fit *fit, const struct model *unlocked)
{
    fit->holding_out = false;
    fit_set_model(fit, unlocked);
}

static bool find_clock(struct fit *fit, const struct sensor_state *sensor)
{
    struct model unlocked = fit->model;
    struct tried_rates tried = {0};
    if (sensor->clock_hz > 0 && try_rates(fit, &sensor->clock_hz, 1, sensor, &tried))
        return true;
    /* The search is costly, so back off exponentially while it keeps failing. */
    unsigned failures = sensor->failed_locks;
    if ((failures & (failures + 1)) != 0 && failures % MAX_SEARCH_INTERVAL != 0)
        return false;
    start_over(fit, &unlocked);
    struct rate_search *search = rate_search_open(fit);
    struct candidate_rates rates = rate_search_evident(search);
    bool locked = rates.count && try_rates(fit, rates.hz, rates.count, sensor, &tried);
    if (!locked) {
        start_over(fit, &unlocked);
        rates = rate_search_thorough(search);
        locked = try_rates(fit, rates.hz, rates.count, sensor, &tried);
    }
    rate_search_close(search);
    return locked;
}

static void save_clock(const struct fit *fit, struct sensor_state *sensor)
{
    const struct response *response = &fit->model.response;
    double slip_cycles = response->phase[response->knot_count - 1] - response->phase[0];
    sensor->clock_hz =
        response->clock_hz - slip_cycles / (fit->problem->last_s - fit->problem->first_s);
    sensor->log_aperture = response->parameter[LOG_APERTURE];
    sensor->tail_share = response->parameter[TAIL_SHARE];
    sensor->failed_locks = 0;
    sensor->has_locked = true;
}

bool clock_recover(struct fit *fit, struct sensor_state *sensor)
{
    size_t usable = 0;
    VEC_EACH (reading, &fit->problem->readings)
        usable += reading->usable;
    if (usable < MIN_READINGS || fit->problem->period_s > MAX_PERIOD_S ||
        fit->model.response.kind != RESPONSE_EXPONENTIAL)
        return false;

    struct model unlocked = fit->model;
    bool locked = find_clock(fit, sensor);
    fit->holding_out = false;
    if (locked) {
        fit_optimize(fit, FREE_ALL, 3);
        save_clock(fit, sensor);
    } else {
        fit_set_model(fit, &unlocked);
        sensor->failed_locks++;
    }
    return locked;
}
