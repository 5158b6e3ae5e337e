/* Idling and hammering: each trial holds one level of power. */
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "bench/hammer/harness.h"
#include "bench/workload/workloads.h"
#include "ergtrace.h"

typedef VEC(struct hammer) hammer_vec;

void sleep_trial(const char *name, double seconds)
{
    ergtrace_region_begin(*name ? name : "rest");
    struct trial trial = trial_begin(name);
    clock_sleep_ns(s_to_ns(seconds));
    trial_tick(&trial);
    ergtrace_region_end();
    journal_send_trial(&trial);
}

static void idle(const struct plan *plan, const char *state, double done_before)
{
    journal_send_progress(state, done_before);
    sleep_trial(REST_TRIAL, plan->rest_s);
    for (int64_t i = 0; i < plan->repeats; i++) {
        journal_send_progress(state, done_before + 0.5 * (double)i / (double)plan->repeats);
        sleep_trial(state, plan->trial_s);
    }
}

void idle_workload(const struct plan *plan, char **operands, struct error *error)
{
    (void)operands, (void)error;
    idle(plan, WITHOUT_CONTEXT, 0);
    struct error problem = {""};
    struct driver drivers[MAX_GPUS];
    int count = driver_count(&problem);
    for (int i = 0; i < count; i++)
        driver_open(&drivers[i], i, &problem);
    if (error_is_set(&problem))
        journal_send("note", "power with a context was not measured: %s", problem.message);
    else
        idle(plan, WITH_CONTEXT, 0.5);
    for (int i = 0; i < count; i++)
        driver_close(&drivers[i]);
}

static void run_hammer_trial(const struct plan *plan, struct job *job, struct harness *harness)
{
    const struct hammer *hammer = &job->hammer;
    ergtrace_region_begin(hammer->name);
    struct trial trial = trial_begin(hammer->name);
    do {
        job_run_batch(job, harness);
        trial_tick(&trial);
    } while (trial_until_ns(&trial) - trial_from_ns(&trial) < s_to_ns(plan->trial_s) &&
             !error_is_set(harness->driver.error));
    double batches = (double)(trial.ticks_ns.count - 1);
    ergtrace_region_work(batches * job->batch_work, hammer->unit);
    if (!isnan(job->batch_bytes))
        ergtrace_region_work(batches * job->batch_bytes, "B");
    ergtrace_region_end();

    trial.unit = hammer->unit;
    trial.work = job->batch_work;
    trial.bytes = job->batch_bytes;
    trial.peak_per_cycle =
        hammer_peak(hammer, harness->driver.capability) * harness->driver.sm_count;
    trial.wrong = (double)job_check(job, harness);
    if (!error_is_set(harness->driver.error))
        journal_send_trial(&trial);
    VEC_FREE(&trial.ticks_ns);
}

/* Runs the hammers round-robin, so that the chip's warming shows as spread and biases none of
 * them. */
static void run_hammer_trials(const struct plan *plan, const hammer_vec *chosen,
                              struct harness *harness)
{
    struct error *error = harness->driver.error;
    struct job *jobs = new_array(chosen->count, sizeof *jobs);
    journal_send_progress("preparing", 0);
    for (size_t i = 0; i < chosen->count && !error_is_set(error); i++)
        job_prepare(&jobs[i], harness, &chosen->items[i]);
    size_t turns = chosen->count * (size_t)plan->repeats;
    for (size_t turn = 0; turn < turns && !error_is_set(error); turn++) {
        struct job *job = &jobs[turn % chosen->count];
        journal_send_progress(job->hammer.name, (double)turn / (double)turns);
        job_begin(job, harness);
        sleep_trial(REST_TRIAL, plan->rest_s);
        run_hammer_trial(plan, job, harness);
    }
    if (!error_is_set(error))
        sleep_trial(REST_TRIAL, plan->rest_s);
    for (size_t i = 0; i < chosen->count; i++)
        job_free(&jobs[i]);
    free(jobs);
}

static void choose_hammers(const struct plan *plan, struct harness *harness, hammer_vec *chosen)
{
    bool lacks_cublas = false;
    for (const struct hammer *hammer = hammers; hammer < hammers + hammer_count; hammer++) {
        bool wanted = *plan->only ? list_holds(plan->only, hammer->name) : !hammer->on_request;
        if (!wanted && !(lacks_cublas && hammer->engine == ENGINE_MMA))
            continue;
        const char *problem = harness_why_unavailable(harness, hammer);
        lacks_cublas |= problem && hammer->engine == ENGINE_CUBLAS;
        if (!problem)
            VEC_PUSH(chosen, *hammer);
        else if (wanted)
            journal_send("note", "%s was skipped: %s", hammer->name, problem);
    }
}

void hammers_workload(const struct plan *plan, char **operands, struct error *error)
{
    (void)operands;
    struct harness harness;
    hammer_vec chosen = {0};
    if (harness_open(&harness, error)) {
        choose_hammers(plan, &harness, &chosen);
        run_hammer_trials(plan, &chosen, &harness);
    }
    harness_close(&harness);
    VEC_FREE(&chosen);
}

void matrix_workload(const struct plan *plan, char **operands, struct error *error)
{
    (void)operands;
    struct harness harness;
    hammer_vec points = {0};
    for (size_t i = 0; i < MATRIX_POINTS; i++)
        VEC_PUSH(&points, hammer_of_matrix(i, text_equal(plan->precisions, "fp64")));
    if (harness_open(&harness, error))
        run_hammer_trials(plan, &points, &harness);
    harness_close(&harness);
    VEC_FREE(&points);
}
