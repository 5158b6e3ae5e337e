#include "monitor/processes/estimate/power_fit.h"

#include <math.h>

/* Standard deviations, as fractions of the mean power. */
#define PRIOR_SD 0.6  /* between processes */
#define MODEL_SD 0.05 /* of a mix that covers a process's whole work; more for a part of it */
#define NOISE_SD 0.2  /* of a mix with one busy second */

#define LAG_S 0.3      /* by which a mix's energy and its busy time may be out of step */
#define MIN_BUSY_S 1.0 /* of a mix in the fit */

#define MIN_POWER 0.02
#define MIN_EVIDENCE_S 2.0 /* of busy time, to call a power fitted */
#define MAX_EVIDENCE_SD 0.3
#define MAX_SWEEPS 500
#define TOLERANCE 1e-4

/* Powers are in units of the mean power, and each equation is divided by the mix's busy time. */
struct equation {
    const struct mix *mix;
    double power, sd, residual;
};

struct fit {
    VEC(struct equation) equations;
    VEC(struct process_account *) processes;
    double mean_w;
};

/* A brief mix, such as a program's start-up, says little about the rest of its life. */
static double sd_of(const struct mix *mix, struct bounded_energy above, double mean_w)
{
    double coverage = 1e-12;
    VEC_EACH (member, &mix->members)
        if (member->busy_s > 0)
            coverage = fmax(coverage, member->busy_s / member->process->busy_s);
    double busy_s = mix_busy_s(mix), idle_s = (above.high_j - above.low_j) / 4 / mean_w;
    return sqrt(MODEL_SD * MODEL_SD / coverage + NOISE_SD * NOISE_SD / busy_s +
                (LAG_S * LAG_S + idle_s * idle_s) / (busy_s * busy_s));
}

static void set_up(struct fit *fit, const mix_vec *mixes, struct idle_estimate idle)
{
    double joules = 0, busy_s = 0;
    VEC_EACH (mix, mixes) {
        VEC_EACH (member, &mix->members) {
            struct process_account *process = member->process;
            if (process->column < fit->processes.count &&
                fit->processes.items[process->column] == process)
                continue;
            process->column = fit->processes.count;
            process->is_fitted = false;
            VEC_PUSH(&fit->processes, process);
        }
        double mix_j = mix_above_idle(mix, idle).joules, mix_s = mix_busy_s(mix);
        if (mix->blind || mix_s < MIN_BUSY_S || mix_hidden_share(mix) > 0)
            continue;
        VEC_PUSH(&fit->equations, (struct equation){mix, mix_j / mix_s});
        joules += mix_j;
        busy_s += mix_s;
    }
    fit->mean_w = joules > 0 ? joules / busy_s : 1;
    VEC_EACH (equation, &fit->equations) {
        equation->sd = sd_of(equation->mix, mix_above_idle(equation->mix, idle), fit->mean_w);
        equation->residual = (equation->power / fit->mean_w - 1) / equation->sd;
    }
}

/* Ridge regression with a floor, by coordinate descent from the prior. */
static void solve(struct fit *fit)
{
    size_t rows = fit->equations.count, columns = fit->processes.count;
    double *design = new_array(rows * columns, sizeof *design);
    for (size_t row = 0; row < rows; row++) {
        const struct equation *equation = &fit->equations.items[row];
        double scale = mix_busy_s(equation->mix) * equation->sd;
        VEC_EACH (member, &equation->mix->members)
            design[member->process->column * rows + row] = member->busy_s / scale;
    }
    VEC_EACH (process, &fit->processes)
        (*process)->busy_w = 1;
    double largest_step = INFINITY;
    for (int sweep = 0; sweep < MAX_SWEEPS && largest_step > TOLERANCE; sweep++) {
        largest_step = 0;
        for (size_t column = 0; column < columns; column++) {
            const double *terms = design + column * rows;
            double *power = &fit->processes.items[column]->busy_w;
            double precision = 1 / (PRIOR_SD * PRIOR_SD), gradient = (1 - *power) * precision;
            for (size_t row = 0; row < rows; row++) {
                gradient += terms[row] * fit->equations.items[row].residual;
                precision += terms[row] * terms[row];
            }
            double step = fmax(gradient / precision, MIN_POWER - *power);
            *power += step;
            for (size_t row = 0; row < rows; row++)
                fit->equations.items[row].residual -= terms[row] * step;
            largest_step = fmax(largest_step, fabs(step));
        }
    }
    VEC_EACH (process, &fit->processes)
        (*process)->busy_w *= fit->mean_w;
    free(design);
}

/* A mix determines the power of its one member that no other mix determines. */
static bool mark_one_fitted(const struct equation *equation)
{
    const struct mix_member *open = NULL;
    size_t count = 0;
    VEC_EACH (member, &equation->mix->members)
        if (!member->process->is_fitted) {
            open = member;
            count++;
        }
    if (count != 1 || open->busy_s < MIN_EVIDENCE_S || equation->sd > MAX_EVIDENCE_SD)
        return false;
    open->process->is_fitted = true;
    return true;
}

void power_fit(const mix_vec *mixes, struct idle_estimate idle)
{
    struct fit fit = {0};
    set_up(&fit, mixes, idle);
    solve(&fit);
    for (bool marked = true; marked;) {
        marked = false;
        VEC_EACH (equation, &fit.equations)
            marked |= mark_one_fitted(equation);
    }
    VEC_FREE(&fit.equations);
    VEC_FREE(&fit.processes);
}
