#include "energy/origins/origin_factors.h"

#include <math.h>

#include "energy/matrix.h"
#include "energy/model/gauss_newton.h"
#include "energy/model_select.h"
#include "energy/refit/rival_responses.h"
#include "energy/window_stats/exposure.h"
#include "energy/window_stats/likelihood.h"

/* Of the power limit. A group's column holds its d times this power, so it is in watts too. */
#define REFERENCE_POWER 0.5

/* A run is consecutive launches of one group. */
struct group_runs {
    double count, seconds, dynamic_j;
};

struct second_fit {
    const struct origin_groups *groups;
    const struct window *window;
    const struct fit *first;
    size_t offset; /* group g has the column offset + g */
    double reference_w;
    struct fit_problem problem; /* it borrows the first problem's readings */
    struct group_runs *runs;
};

double origin_cell_watts(const struct fit *fit, const struct cell *cell)
{
    return fmax(fit->model.watts[cell->column], 0) * cell->column_scale;
}

/* The first fit's pulses, merged with one more for each launch in a group. */
static void add_pulses(struct second_fit *second)
{
    const struct window *window = second->window;
    const struct pulse *next = second->first->problem->pulses.items,
                       *end = next + second->first->problem->pulses.count;
    uint32_t previous = NO_GROUP;
    for (size_t i = 0; i < window->launch_count; i++) {
        const struct launch *launch = &window->launches[i];
        uint32_t group = origin_groups_of_cell(second->groups, window, launch->cell);
        bool starts_run = group != previous;
        previous = group;
        if (group == NO_GROUP || group == 0)
            continue;
        double watts =
            launch->height * origin_cell_watts(second->first, &window->cells.items[launch->cell]);
        struct pulse pulse = {
            window_time_s(window, launch->start_ns), window_time_s(window, launch->end_ns),
            (float)(watts / second->reference_w), (uint32_t)(second->offset + group)};
        for (; next < end && next->start_s <= pulse.start_s; next++)
            VEC_PUSH(&second->problem.pulses, *next);
        VEC_PUSH(&second->problem.pulses, pulse);
        second->runs[group].count += starts_run;
        second->runs[group].seconds += pulse.end_s - pulse.start_s;
        second->runs[group].dynamic_j += watts * (pulse.end_s - pulse.start_s);
    }
    for (; next < end; next++)
        VEC_PUSH(&second->problem.pulses, *next);
}

/* Each group's d is that of the group around it, plus an independent term. */
static struct prior prior_with_groups(const struct second_fit *second)
{
    const struct prior *first = &second->first->problem->prior;
    size_t classes = second->offset + 1, count = second->problem.column_count;
    struct prior prior = {new_array(count, sizeof(double)),
                          new_array(count * count, sizeof(double))};
    memcpy(prior.mean_w, first->mean_w, classes * sizeof(double));
    for (size_t c = 0; c < classes; c++)
        memcpy(prior.precision + c * count, first->precision + c * classes,
               classes * sizeof(double));
    double weight = pow(ORIGIN_SD * second->reference_w, -2);
    for (size_t inner = classes; inner < count; inner++) {
        size_t outer = second->offset + second->groups->groups.items[inner - second->offset].parent;
        prior.precision[inner * count + inner] += weight;
        if (outer == second->offset)
            continue;
        prior.precision[outer * count + outer] += weight;
        prior.precision[inner * count + outer] = prior.precision[outer * count + inner] = -weight;
    }
    return prior;
}

/* A lock confuses the edges of a group's runs with their neighbours, as it does for kernels. */
static void allow_for_confusion(struct likelihood *likelihood, const struct second_fit *second)
{
    size_t count = second->problem.column_count;
    double *covariance = new_array(count * count, sizeof *covariance);
    for (size_t group = 1; group < second->groups->groups.count; group++) {
        const struct group_runs *runs = &second->runs[group];
        double confused_j = fmin(FIXED_ORDER_EDGE_BLUR_S * runs->count, runs->seconds) * KERNEL_SD *
                            second->problem.limit_w;
        double factor_sd = confused_j < runs->dynamic_j ? confused_j / runs->dynamic_j : 1;
        covariance[(second->offset + group) * (count + 1)] =
            pow(factor_sd * second->reference_w, 2);
    }
    likelihood_add_error(likelihood, covariance, count);
    free(covariance);
}

static struct origin_factors posterior_of(const struct second_fit *second, struct fit *fit)
{
    const struct prior *prior = &second->problem.prior;
    size_t count = second->problem.column_count, size = second->groups->groups.count;
    struct likelihood likelihood = likelihood_of(fit);
    if (fit->model.response.clock_hz > 0)
        allow_for_confusion(&likelihood, second);
    for (size_t c = 0; c < count; c++)
        likelihood.information_vector[c] +=
            vector_dot(prior->precision + c * count, prior->mean_w, count);
    double *covariance = likelihood.information;
    for (size_t i = 0; i < count * count; i++)
        covariance[i] += prior->precision[i];
    matrix_invert(covariance, count);

    struct origin_factors factors = {new_array(size, sizeof(double)),
                                     new_array(size * size, sizeof(double))};
    for (size_t a = 1; a < size; a++) {
        const double *row = covariance + (second->offset + a) * count;
        factors.mean[a] =
            vector_dot(row, likelihood.information_vector, count) / second->reference_w;
        for (size_t b = 1; b < size; b++)
            factors.covariance[a * size + b] =
                row[second->offset + b] / pow(second->reference_w, 2);
    }
    likelihood_free(&likelihood);
    return factors;
}

struct candidate {
    struct origin_factors factors;
    double loss; /* the negative log evidence */
};

static struct candidate fit_from(const struct second_fit *second, const struct model *model)
{
    struct fit fit;
    fit_open(&fit, &second->problem);
    fit_set_model(&fit, model);
    fit_optimize(&fit, FREE_WATTS, 1);
    fit_optimize(&fit, FREE_ALL, 3);
    struct candidate candidate = {.loss = fit_evidence_loss(&fit)};
    candidate.factors = posterior_of(second, &fit);
    fit_close(&fit);
    return candidate;
}

/* The mean and covariance of a mixture, weighted by evidence. It frees the candidates' factors. */
static struct origin_factors mixture_of(struct candidate *candidates, size_t count, size_t size)
{
    double best = INFINITY, total = 0, *weights = new_array(count, sizeof *weights);
    for (size_t i = 0; i < count; i++)
        best = fmin(best, candidates[i].loss);
    for (size_t i = 0; i < count; i++)
        total += weights[i] = exp((best - candidates[i].loss) / EVIDENCE_TEMPERATURE);
    struct origin_factors mixed = {new_array(size, sizeof(double)),
                                   new_array(size * size, sizeof(double))};
    for (size_t i = 0; i < count; i++)
        for (size_t a = 0; a < size; a++)
            mixed.mean[a] += weights[i] / total * candidates[i].factors.mean[a];
    for (size_t i = 0; i < count; i++) {
        struct origin_factors *own = &candidates[i].factors;
        for (size_t a = 0; a < size; a++)
            for (size_t b = 0; b < size; b++)
                mixed.covariance[a * size + b] +=
                    weights[i] / total *
                    (own->covariance[a * size + b] +
                     (own->mean[a] - mixed.mean[a]) * (own->mean[b] - mixed.mean[b]));
        origin_factors_free(own);
    }
    free(weights);
    return mixed;
}

struct origin_factors origin_factors_fit(const struct origin_groups *groups,
                                         const struct window *window, const struct fit *fit,
                                         bool with_rivals)
{
    struct second_fit second = {groups,
                                window,
                                fit,
                                window->column_count - 1,
                                REFERENCE_POWER * fit->problem->limit_w,
                                *fit->problem,
                                new_array(groups->groups.count, sizeof *second.runs)};
    memset(&second.problem.pulses, 0, sizeof second.problem.pulses);
    second.problem.column_count = second.offset + groups->groups.count;
    second.problem.prior = prior_with_groups(&second);
    add_pulses(&second);

    struct model model = fit->model;
    memset(model.watts + window->column_count, 0, (groups->groups.count - 1) * sizeof(double));
    /* Origins may repeat in a fixed order even where their kernels do not. */
    if (model.response.clock_hz == 0)
        model.response.blur_s = FIXED_ORDER_BLUR * second.problem.period_s;
    VEC(struct candidate) candidates = {0};
    VEC_PUSH(&candidates, fit_from(&second, &model));
    with_rivals &= isfinite(candidates.items[0].loss) != 0;
    struct response rival;
    for (size_t i = 0; with_rivals && model_select_rival(i, &second.problem, &rival); i++) {
        struct model other = rival_response_model(&model, &rival);
        struct candidate candidate = fit_from(&second, &other);
        if (isfinite(candidate.loss))
            VEC_PUSH(&candidates, candidate);
        else
            origin_factors_free(&candidate.factors);
    }
    struct origin_factors factors =
        with_rivals ? mixture_of(candidates.items, candidates.count, groups->groups.count)
                    : candidates.items[0].factors;

    VEC_FREE(&candidates);
    VEC_FREE(&second.problem.pulses);
    prior_free(&second.problem.prior);
    free(second.runs);
    return factors;
}

void origin_factors_free(struct origin_factors *factors)
{
    free(factors->mean);
    free(factors->covariance);
}
