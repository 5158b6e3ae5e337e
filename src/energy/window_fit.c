#include "energy/window_fit.h"

#include <math.h>

#include "energy/model/gauss_newton.h"
#include "energy/model_select.h"
#include "energy/origins/separate.h"
#include "energy/refit/rests.h"
#include "energy/window/problem_builder.h"

/* Shares of the power limit. */
#define MAX_UNSEEN_IDLE_CHANGE 0.02
#define FIXED_IDLE_SD 1e-5
/* Of the energy above idle. If more than this moves between origins, the first fit was too far off
 * to choose the response. */
#define MAX_REFINED_SHARE 0.02

static void select_anew(struct window_fit *fitted, struct sensor_state *sensor,
                        const struct sensor_state *before)
{
    *sensor = *before;
    model_select(&fitted->fit, sensor, fitted->response_sd_w);
}

/* Without a rest or a lock, only small ripples speak of idle power, and any error in the response
 * outweighs them. The fit may then explain the whole level as idle power. */
static void fix_unseen_idle(struct window_fit *fitted, const struct window *window,
                            struct sensor_state *sensor, const struct sensor_state *before)
{
    struct fit_problem *problem = &fitted->problem;
    const struct model *model = &fitted->fit.model;
    fitted->idle_assumed = model->response.clock_hz == 0 && !rests_are_seen(window, problem);
    double change_w = model->watts[IDLE_COLUMN] - problem->prior.mean_w[IDLE_COLUMN];
    if (fitted->idle_assumed && fabs(change_w) > MAX_UNSEEN_IDLE_CHANGE * problem->limit_w) {
        problem->prior.precision[IDLE_COLUMN] = pow(FIXED_IDLE_SD * problem->limit_w, -2);
        select_anew(fitted, sensor, before);
    }
}

/* Returns whether so much changed that the response should be chosen again. */
static bool separate_origins(struct window_fit *fitted, struct window *window,
                             const struct sensor_state *before)
{
    double moved_share =
        origins_separate(window, &fitted->fit, model_select_is_unfamiliar(&fitted->fit, before));
    if (moved_share > 0) {
        problem_set_pulses(&fitted->problem, window);
        fit_predict(&fitted->fit);
        fit_optimize(&fitted->fit, FREE_ALL, 2);
    }
    return moved_share > MAX_REFINED_SHARE;
}

void window_fit_make(struct window_fit *fitted, struct window *window, struct sensor_state *sensor,
                     double *idle_w)
{
    *fitted = (struct window_fit){0};
    problem_build(&fitted->problem, window, idle_w);
    fit_open(&fitted->fit, &fitted->problem);
    if (!window->launch_count)
        return;
    const struct sensor_state before = *sensor;
    select_anew(fitted, sensor, &before);
    fix_unseen_idle(fitted, window, sensor, &before);
    if (separate_origins(fitted, window, &before)) {
        select_anew(fitted, sensor, &before);
        separate_origins(fitted, window, &before);
    }
}

void window_fit_free(struct window_fit *fitted)
{
    fit_close(&fitted->fit);
    problem_free(&fitted->problem);
}
