/* A fit without a converter clock leaves aliasing in its residuals: at each tick, the power there
 * less the local mean. The residuals are run backwards through the filter (its adjoint), which
 * estimates the error at each moment, and multiplied by a kernel's high-pass-filtered activity. The
 * product is larger at the ticks than between them, so its spectrum has a line at the converter's
 * rate.
 *
 * The phase wanders, so the power spectra of blocks of a few seconds are summed (Welch's method,
 * without overlap or taper). */
#include "energy/clock/rate_search.h"

#include <kiss_fftr.h>
#include <math.h>

#include "energy/matrix.h"

#define GRID_S 1e-4
#define BLOCK 32768 /* samples; then padded to twice that */
#define BINS (BLOCK + 1)
#define BIN_HZ (1 / (2 * BLOCK * GRID_S))
#define HIGH_PASS_SAMPLES 50 /* slower changes of activity do not alias */
#define BACKGROUND_BINS 100  /* to each side */
#define HARMONICS 3
#define HARMONIC_WEIGHT 0.9
#define MAX_SIGNALS 20
#define QUICK_SIGNALS 2
#define MIN_PROMINENCE 1.5 /* of an evident rate's score, over that of any unrelated peak */
#define PEAK_BINS 6        /* to each side; the rate wanders over a few */

struct rate_search {
    const struct fit *fit;
    size_t samples;
    float *backprojection, *activity;
    double *score;
    kiss_fftr_cfg fft;
    int signal_count; /* the columns that were scored */
    /* Each column's pulses are linked in a list, by their index plus one. */
    uint32_t first[MAX_COLUMNS], *next;
    double busy_s[MAX_COLUMNS]; /* 0 once it was scored */
};

static void backproject(struct rate_search *search)
{
    const struct fit *fit = search->fit;
    const struct fit_problem *problem = fit->problem;
    const struct response *response = &fit->model.response;
    for (size_t i = 0; i < problem->readings.count; i++) {
        const struct residual *residual = &fit->residuals[i];
        const struct observation *reading = &problem->readings.items[i];
        double t_s = (response->dejittered ? reading->dejittered_s : reading->stamp_s) -
                     response->parameter[DELAY];
        double at = (t_s - problem->first_s) / GRID_S;
        if (residual->fitted && at >= 0 && at < (double)search->samples)
            search->backprojection[(size_t)at] =
                (float)(residual->innovation_w *
                        noise_weight(residual->innovation_w, residual->variance));
    }
    float decay = (float)exp(-GRID_S / exp(response->parameter[LOG_SMOOTHING]));
    for (size_t i = search->samples - 1; i-- > 0;)
        if (fabsf(search->backprojection[i + 1]) > 1e-12F)
            search->backprojection[i] += decay * search->backprojection[i + 1];
}

static inline void add_activity(struct rate_search *search, const struct pulse *pulse,
                                double height)
{
    double first_s = search->fit->problem->first_s;
    double from = (pulse->start_s - first_s) * (1 / GRID_S);
    double until = MIN((pulse->end_s - first_s) * (1 / GRID_S), (double)search->samples);
    for (int64_t i = (int64_t)from; (double)i < until; i++)
        search->activity[i] += (float)(height * (MIN(until, (double)i + 1) - MAX(from, (double)i)));
}

/* Divides each spectrum by its local background, so that no kernel dominates the score. */
static void add_to_score(struct rate_search *search, const double *power)
{
    double background = 1e-30;
    for (size_t bin = 0; bin < BINS; bin++) {
        background += power[bin];
        if (bin <= 2 * BACKGROUND_BINS)
            continue;
        background -= power[bin - 2 * BACKGROUND_BINS - 1];
        if (background > 0)
            search->score[bin - BACKGROUND_BINS] += power[bin - BACKGROUND_BINS] / background;
    }
}

/* Scores the activity, and clears it. */
static void score_activity(struct rate_search *search)
{
    const double rate = 1.0 / HIGH_PASS_SAMPLES;
    float *product = new_array(2 * (size_t)BLOCK, sizeof *product);
    kiss_fft_cpx *spectrum = new_array(BINS, sizeof *spectrum);
    double *power = new_array(BINS, sizeof *power), slow = 0;
    for (size_t first = 0; first < search->samples; first += BLOCK) {
        for (size_t i = 0; i < BLOCK; i++) {
            size_t at = first + i;
            if (at < search->samples)
                slow = (1 - rate) * slow + (rate * search->activity[at] + 1e-12);
            product[i] = at < search->samples
                             ? search->backprojection[at] * (search->activity[at] - (float)slow)
                             : 0;
        }
        kiss_fftr(search->fft, product, spectrum);
        for (size_t bin = 0; bin < BINS; bin++)
            power[bin] += (double)spectrum[bin].r * spectrum[bin].r +
                          (double)spectrum[bin].i * spectrum[bin].i;
    }
    add_to_score(search, power);
    memset(search->activity, 0, search->samples * sizeof *search->activity);
    free(product);
    free(spectrum);
    free(power);
}

/* Scores the modelled power, at double weight, and lists each column's pulses. */
static void score_power(struct rate_search *search)
{
    const struct fit_problem *problem = search->fit->problem;
    const struct pulse *pulses = problem->pulses.items;
    for (uint32_t i = (uint32_t)problem->pulses.count; i-- > 0;) {
        uint32_t column = pulses[i].column;
        add_activity(search, &pulses[i], search->fit->model.watts[column] * pulses[i].height);
        search->busy_s[column] += pulses[i].end_s - pulses[i].start_s;
        search->next[i] = search->first[column];
        search->first[column] = i + 1;
    }
    score_activity(search);
    for (size_t bin = 0; bin < BINS; bin++)
        search->score[bin] *= 2;
}

/* Scores the busiest columns one by one, because a tight loop leaves their watts unknown. */
static void score_columns(struct rate_search *search, int max_count)
{
    const struct fit_problem *problem = search->fit->problem;
    const struct pulse *pulses = problem->pulses.items;
    double *busy_s = search->busy_s;
    for (; search->signal_count < max_count; search->signal_count++) {
        size_t busiest = IDLE_COLUMN;
        for (size_t c = 0; c < problem->column_count; c++)
            busiest = busy_s[c] > busy_s[busiest] ? c : busiest;
        if (busiest == IDLE_COLUMN)
            break;
        busy_s[busiest] = 0;
        for (uint32_t link = search->first[busiest]; link; link = search->next[link - 1])
            add_activity(search, &pulses[link - 1], pulses[link - 1].height);
        score_activity(search);
    }
}

/* A narrow aperture has harmonics as strong as its fundamental, and a loop may bring out any one of
 * them. Their sum peaks at the fundamental. */
static void sum_harmonics(double *score)
{
    double *copy = copy_array(score, BINS, sizeof *score);
    double median = vector_median(copy, BINS);
    free(copy);
    for (size_t bin = 0; bin < BINS; bin++) {
        score[bin] -= median;
        for (size_t harmonic = 2; harmonic <= HARMONICS && bin && harmonic * bin + 1 < BINS;
             harmonic++) {
            const double *near = &score[harmonic * bin];
            score[bin] += HARMONIC_WEIGHT * (MAX(near[0], MAX(near[-1], near[1])) - median);
        }
    }
}

struct peak {
    double hz, score;
};

/* The highest first. */
static void find_peaks(const struct rate_search *search, struct peak peaks[MAX_CANDIDATE_RATES])
{
    double *score = copy_array(search->score, BINS, sizeof *score);
    sum_harmonics(score);
    for (size_t i = 0; i < MAX_CANDIDATE_RATES; i++) {
        size_t peak = (size_t)(MIN_CLOCK_HZ / BIN_HZ);
        for (size_t bin = peak; bin < (size_t)(MAX_CLOCK_HZ / BIN_HZ); bin++)
            peak = score[bin] > score[peak] ? bin : peak;
        peaks[i] = (struct peak){(double)peak * BIN_HZ, score[peak]};
        memset(score + peak - PEAK_BINS, 0, (2 * PEAK_BINS + 1) * sizeof *score);
    }
    free(score);
}

static bool share_a_harmonic(double a_hz, double b_hz)
{
    for (int a = 1; a <= HARMONICS; a++)
        for (int b = 1; b <= HARMONICS; b++)
            if (fabs(a * a_hz - b * b_hz) < PEAK_BINS * BIN_HZ)
                return true;
    return false;
}

struct rate_search *rate_search_open(const struct fit *fit)
{
    struct rate_search *search = new_array(1, sizeof *search);
    size_t fft_bytes = 0;
    kiss_fftr_alloc(2 * BLOCK, 0, NULL, &fft_bytes);
    search->fft = kiss_fftr_alloc(2 * BLOCK, 0, new_array(fft_bytes, 1), &fft_bytes);
    search->fit = fit;
    search->samples = (size_t)((fit->problem->last_s - fit->problem->first_s) / GRID_S) + 1;
    search->backprojection = new_array(search->samples, sizeof *search->backprojection);
    search->activity = new_array(search->samples, sizeof *search->activity);
    search->score = new_array(BINS, sizeof *search->score);
    search->next = new_array(fit->problem->pulses.count, sizeof *search->next);
    backproject(search);
    score_power(search);
    return search;
}

struct candidate_rates rate_search_evident(struct rate_search *search)
{
    struct peak peaks[MAX_CANDIDATE_RATES];
    score_columns(search, QUICK_SIGNALS);
    find_peaks(search, peaks);
    struct candidate_rates rates = {0};
    for (size_t i = 0; i < MAX_CANDIDATE_RATES; i++) {
        if (share_a_harmonic(peaks[0].hz, peaks[i].hz))
            rates.hz[rates.count++] = peaks[i].hz;
        else if (!(peaks[0].score > MIN_PROMINENCE * peaks[i].score))
            return (struct candidate_rates){0};
    }
    return rates;
}

struct candidate_rates rate_search_thorough(struct rate_search *search)
{
    struct peak peaks[MAX_CANDIDATE_RATES];
    score_columns(search, MAX_SIGNALS);
    find_peaks(search, peaks);
    struct candidate_rates rates = {0};
    for (; rates.count < MAX_CANDIDATE_RATES; rates.count++)
        rates.hz[rates.count] = peaks[rates.count].hz;
    return rates;
}

void rate_search_close(struct rate_search *search)
{
    free(search->backprojection);
    free(search->activity);
    free(search->score);
    free(search->next);
    free(search->fft);
    free(search);
}
