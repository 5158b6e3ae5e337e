/* A small seeded fit problem for each kind of sensor, with readings made by a known model. */
#pragma once

#include "energy/model/jacobian.h"
#include "unit/energy/reference.h"

#define READINGS 200
#define COLUMNS 5
#define KNOTS 4
#define PERIOD_S 0.02
#define LIMIT_W 700.0

enum sensor_case {
    CASE_EXPONENTIAL,
    CASE_BLURRED,
    CASE_BOX,
    CASE_COUNTER,
    CASE_CLOCKED,
    CASE_COUNT
};

struct small_fit {
    struct fit_problem problem;
    struct model truth;
    struct fit fit; /* starts at the truth */
};

static inline struct model true_model(enum sensor_case sensor)
{
    bool box = sensor == CASE_BOX || sensor == CASE_COUNTER, clocked = sensor == CASE_CLOCKED;
    struct model model = {.response = {.kind = box ? RESPONSE_BOX : RESPONSE_EXPONENTIAL,
                                       .parameter = {[LOG_SMOOTHING] = log(box ? 0.025 : 0.013),
                                                     [DELAY] = 0.004,
                                                     [CLOCK_EXPONENT] = 1.7,
                                                     [TEMPERATURE_SLOPE] = 0.5,
                                                     [LOG_APERTURE] = log(140e-6),
                                                     [TAIL_SHARE] = 0.15},
                                       .jitter_s = 0.0006,
                                       .blur_s = sensor == CASE_BLURRED ? 0.004 : 0,
                                       .dejittered = clocked,
                                       .clock_hz = clocked ? 1231.7 : 0,
                                       .knot_count = clocked ? KNOTS : 0,
                                       .phase = {0.1, 0.22, 0.31, 0.45}},
                          .watts = {125, 450, 80, 300, 190},
                          .noise = noise_initial(LIMIT_W)};
    memcpy(model.prior_mean, model.response.parameter, sizeof model.prior_mean);
    return model;
}

static inline void make_problem(struct fit_problem *problem, enum sensor_case sensor)
{
    static const struct unknown unknowns[COLUMNS] = {{UNKNOWN_IDLE, NO_KERNEL},
                                                     {UNKNOWN_WORK, 0},
                                                     {UNKNOWN_WAITING, 1},
                                                     {UNKNOWN_WORK, 2},
                                                     {UNKNOWN_WORK, 2}};
    uint64_t random = 1;
    *problem = (struct fit_problem){.first_s = -16 * PERIOD_S,
                                    .last_s = (READINGS + 16) * PERIOD_S,
                                    .period_s = PERIOD_S,
                                    .limit_w = LIMIT_W,
                                    .column_count = COLUMNS,
                                    .prior = prior_make(unknowns, COLUMNS, LIMIT_W, 120)};
    /* Launches are followed by a gap, or overlap the next one. A clock needs short launches. */
    double max_s = sensor == CASE_CLOCKED ? 0.001 : 0.02;
    for (double t_s = problem->first_s + 0.01; t_s < problem->last_s - 0.03;) {
        double seconds = uniform(&random, 0.1, 1) * max_s;
        float height = (float)uniform(&random, 0.6, 1);
        uint32_t column = 1 + random_bits(&random) % (COLUMNS - 1);
        VEC_PUSH(&problem->pulses, (struct pulse){t_s, t_s + seconds, height, column});
        t_s += seconds * uniform(&random, 0.7, 1.6);
    }
    for (int i = 0; i < READINGS; i++) {
        struct observation reading = {.stamp_s = i * PERIOD_S + uniform(&random, 0, 0.003),
                                      .dejittered_s = i * PERIOD_S,
                                      .span_s = sensor == CASE_COUNTER ? PERIOD_S : 0,
                                      .usable = i % 50 > 2};
        reading.log_clock_ratio = uniform(&random, -0.3, 0.3);
        reading.temperature_offset_k = uniform(&random, -10, 10);
        VEC_PUSH(&problem->readings, reading);
    }
}

static inline void predict(struct fit *fit, const struct model *model, double *watts)
{
    fit_set_model(fit, model);
    for (size_t i = 0; i < READINGS; i++)
        watts[i] = fit->problem->readings.items[i].watts - fit->residuals[i].watts;
}

/* The noise is autocorrelated, of about 2 W, with a few outliers. */
static inline void small_fit_open(struct small_fit *small, enum sensor_case sensor,
                                  struct model truth)
{
    make_problem(&small->problem, sensor);
    small->truth = truth;
    fit_open(&small->fit, &small->problem);
    double watts[READINGS], noise_w = 0;
    predict(&small->fit, &truth, watts);
    uint64_t random = 2;
    for (size_t i = 0; i < READINGS; i++) {
        noise_w = 0.6 * noise_w + uniform(&random, -3, 3);
        small->problem.readings.items[i].watts = watts[i] + noise_w + (i % 67 == 30 ? 80 : 0);
    }
    fit_set_model(&small->fit, &truth);
}

static inline void small_fit_close(struct small_fit *small)
{
    fit_close(&small->fit);
    VEC_FREE(&small->problem.readings);
    VEC_FREE(&small->problem.pulses);
    prior_free(&small->problem.prior);
}

static inline struct layout all_parameters(enum sensor_case sensor)
{
    size_t response = sensor == CASE_CLOCKED ? RESPONSE_PARAMETERS : LOG_APERTURE;
    size_t knots = sensor == CASE_CLOCKED ? KNOTS : 0;
    return (struct layout){response, knots, response + knots, response + knots + COLUMNS};
}

static inline double *parameter_at(struct model *model, struct layout layout, size_t index)
{
    if (index < layout.response_count)
        return &model->response.parameter[index];
    return index < layout.first_column ? &model->response.phase[index - layout.response_count]
                                       : &model->watts[index - layout.first_column];
}
