/* The ledger against a simulated GPU. Its processes share it in time slices, and its driver gives
 * each 200 ms of utilization to one of them at random, as an H200's does. */
#include <stdio.h>

#include "base/clock.h"
#include "monitor/processes/estimate/ledger.h"
#include "unit/unit.h"

#define BARE_W 70.0
#define CONTEXT_W 120.0
#define SAMPLES 5
#define MAX_USERS 3

struct user {
    pid_t pid; /* 0 ends them */
    double watts, demand;
    int job;
    bool hidden;
};

struct gpu {
    struct process_ledger *ledger;
    bool no_utilization, foreign_samples, sensor_down;
    int64_t seconds;
    double joules, true_j[MAX_USERS + 1]; /* by pid, if that is small */
    uint64_t start_ticks;
    unsigned short seed[3];
};

static struct gpu new_gpu(void)
{
    return (struct gpu){process_ledger_create(0), .start_ticks = 1, .seed = {1, 2, 3}};
}

static void add_readings(struct gpu *gpu, const struct user *users, const double *sampled,
                         struct usage_reading *reading)
{
    for (size_t i = 0; users[i].pid; i++) {
        struct process_reading process = {{users[i].pid, gpu->start_ticks, true}, true};
        if (users[i].hidden)
            continue;
        if (users[i].job)
            snprintf(process.identity.workload.slurm_job, 16, "%d", users[i].job);
        if (gpu->foreign_samples)
            VEC_PUSH(&reading->processes,
                     (struct process_reading){{users[i].pid + 5000}, false, sampled[i]});
        else if (!gpu->no_utilization)
            process.utilization = sampled[i];
        VEC_PUSH(&reading->processes, process);
    }
}

static void run_users(struct gpu *gpu, int seconds, const struct user *users)
{
    double demand = 0;
    for (size_t i = 0; users[i].pid; i++)
        demand += users[i].demand;
    double busy = fmin(demand, 1);
    for (int second = 0; second < seconds; second++) {
        double watts = users[0].pid ? CONTEXT_W : BARE_W, sampled[MAX_USERS] = {0};
        for (size_t i = 0; users[i].pid; i++) {
            double own_w = users[i].watts * users[i].demand / fmax(demand, 1);
            gpu->true_j[MIN(users[i].pid, MAX_USERS)] += own_w;
            watts += own_w;
        }
        for (int sample = 0; demand > 0 && sample < SAMPLES; sample++) {
            size_t i = 0;
            double left = erand48(gpu->seed) * demand;
            while (users[i + 1].pid && (left -= users[i].demand) >= 0)
                i++;
            sampled[i] += busy / SAMPLES;
        }
        gpu->joules += watts;
        struct usage_reading reading = {++gpu->seconds * NS_PER_S, true, !gpu->no_utilization, busy,
                                        .median_w = watts};
        add_readings(gpu, users, sampled, &reading);
        process_ledger_add(gpu->ledger, &reading, gpu->sensor_down ? NAN : gpu->joules);
        VEC_FREE(&reading.processes);
    }
}

#define RUN(gpu, seconds, ...) run_users(gpu, seconds, (struct user[]){__VA_ARGS__, {0}})

static const struct estimate *estimate_of(const struct gpu *gpu, size_t index)
{
    require(index < gpu->ledger->processes.count);
    return &gpu->ledger->processes.items[index]->estimates.revised;
}

/* Also checks that both the revised and the running figures add up to the GPU's energy. */
static void finish(struct gpu *gpu)
{
    struct process_ledger *ledger = gpu->ledger;
    process_ledger_finish(ledger, gpu->joules);
    double revised_j =
        ledger->revised.idle_j + ledger->revised.unassigned_j + ledger->merged.joules;
    double running_j = ledger->running.idle_j + ledger->running.unassigned_j;
    VEC_EACH (process, &ledger->processes)
        revised_j += (*process)->estimates.revised.energy.joules;
    VEC_EACH (workload, &ledger->workloads)
        if ((*workload)->has_series)
            running_j += (*workload)->estimates.running.energy.joules;
    assert_near(revised_j, gpu->joules, 1e-9);
    if (!ledger->merged_count) /* or series have ended */
        assert_near(running_j, gpu->joules, 1e-9);
}

/* For processes with the pids from 1 on. */
static void assert_bounds_hold(const struct gpu *gpu)
{
    for (size_t i = 0; i < gpu->ledger->processes.count; i++) {
        struct bounded_energy energy = estimate_of(gpu, i)->energy;
        assert_between(gpu->true_j[i + 1], energy.low_j, energy.high_j);
        assert_between(energy.joules, energy.low_j, energy.high_j);
    }
}

TEST(time_apart_reveals_each_power_even_afterwards)
{
    struct gpu gpu = new_gpu();
    RUN(&gpu, 600, {1, 500, 1}, {2, 100, 1});
    RUN(&gpu, 100, {1, 500, 0}, {2, 100, 1});
    RUN(&gpu, 10, {1, 500, 0}, {2, 100, 0});
    finish(&gpu);
    assert_near(estimate_of(&gpu, 0)->energy.joules, gpu.true_j[1], 0.05);
    assert_near(estimate_of(&gpu, 1)->energy.joules, gpu.true_j[2], 0.1);
    assert_true(estimate_of(&gpu, 0)->basis_j[BASIS_FITTED] > 0.9 * gpu.true_j[1]);
    assert_near(gpu.ledger->revised.idle_j, 710 * CONTEXT_W, 0.001);
    assert_bounds_hold(&gpu);
    process_ledger_free(gpu.ledger);
}

TEST(processes_that_join_in_turn_are_told_apart)
{
    struct gpu gpu = new_gpu();
    RUN(&gpu, 5, {1, 500, 0});
    RUN(&gpu, 300, {1, 500, 0.3});
    RUN(&gpu, 300, {1, 500, 0.3}, {2, 150, 0.3});
    RUN(&gpu, 300, {1, 500, 0.3}, {2, 150, 0.3}, {3, 400, 0.3});
    finish(&gpu);
    for (size_t i = 0; i < 3; i++)
        assert_near(estimate_of(&gpu, i)->energy.joules, gpu.true_j[i + 1], 0.2);
    assert_bounds_hold(&gpu);
    process_ledger_free(gpu.ledger);
}

TEST(always_busy_processes_get_wide_bounds_but_their_job_does_not)
{
    struct gpu gpu = new_gpu();
    RUN(&gpu, 5, {1, 500, 0, .job = 7}, {2, 100, 0, .job = 7});
    RUN(&gpu, 3000, {1, 500, 1, .job = 7}, {2, 100, 1, .job = 7});
    finish(&gpu);
    double both_j = gpu.true_j[1] + gpu.true_j[2];
    assert_near(estimate_of(&gpu, 0)->energy.joules, both_j / 2, 0.05);
    assert_near(estimate_of(&gpu, 0)->basis_j[BASIS_UTILIZATION], both_j, 0.01);
    assert_bounds_hold(&gpu);
    struct bounded_energy job = gpu.ledger->workloads.items[1]->estimates.revised.energy;
    assert_between(job.low_j, 0.9 * both_j, both_j);
    assert_between(job.high_j, both_j, 1.1 * both_j);
    process_ledger_free(gpu.ledger);
}

TEST(a_cool_start_up_does_not_set_a_long_runs_power)
{
    struct gpu gpu = new_gpu();
    RUN(&gpu, 5, {1, 0, 0});
    RUN(&gpu, 5, {1, 80, 1});
    RUN(&gpu, 7200, {1, 400, 1}, {2, 400, 1});
    finish(&gpu);
    assert_near(estimate_of(&gpu, 0)->energy.joules, gpu.true_j[1], 0.1);
    process_ledger_free(gpu.ledger);
}

TEST(bounds_hold_while_idle_power_is_unknown)
{
    struct gpu gpu = new_gpu();
    RUN(&gpu, 60, {1, 200, 1});
    finish(&gpu);
    assert_false(idle_power_is_measured(&gpu.ledger->idle));
    assert_bounds_hold(&gpu);
    process_ledger_free(gpu.ledger);
}

TEST(a_hidden_neighbour_is_not_billed_to_the_visible_process)
{
    struct gpu gpu = new_gpu();
    RUN(&gpu, 5, {1, 300, 0});
    RUN(&gpu, 300, {1, 300, 1}, {2, 300, 1, .hidden = true});
    RUN(&gpu, 100, {1, 300, 0}, {2, 300, 1, .hidden = true});
    finish(&gpu);
    assert_near(gpu.ledger->revised.unassigned_j, gpu.true_j[2], 0.1);
    assert_bounds_hold(&gpu);
    process_ledger_free(gpu.ledger);
}

TEST(without_utilization_only_a_lone_process_gets_energy)
{
    struct gpu gpu = new_gpu();
    gpu.no_utilization = true;
    RUN(&gpu, 5, {1, 300, 0});
    RUN(&gpu, 100, {1, 300, 1});
    RUN(&gpu, 100, {1, 300, 1}, {2, 100, 1});
    finish(&gpu);
    assert_near(estimate_of(&gpu, 0)->energy.joules, 100 * 300, 0.001);
    assert_near(gpu.ledger->revised.unassigned_j, 100 * 200, 0.001);
    assert_bounds_hold(&gpu);
    process_ledger_free(gpu.ledger);
}

TEST(samples_under_other_pids_leave_the_listed_ones_unknown)
{
    struct gpu gpu = new_gpu();
    gpu.foreign_samples = true;
    RUN(&gpu, 5, {1, 300, 0}, {2, 100, 0});
    RUN(&gpu, 100, {1, 300, 1}, {2, 100, 1});
    finish(&gpu);
    assert_int_equal(gpu.ledger->processes.count, 2);
    assert_near(estimate_of(&gpu, 0)->basis_j[BASIS_UNKNOWN], 100 * 200, 0.001);
    assert_bounds_hold(&gpu);
    process_ledger_free(gpu.ledger);
}

TEST(a_sensors_gap_is_unassigned)
{
    struct gpu gpu = new_gpu();
    RUN(&gpu, 5, {1, 300, 0});
    gpu.sensor_down = true;
    RUN(&gpu, 20, {1, 300, 1});
    gpu.sensor_down = false;
    RUN(&gpu, 21, {1, 300, 1});
    finish(&gpu);
    assert_near(estimate_of(&gpu, 0)->energy.joules, 20 * 300, 0.001);
    assert_bounds_hold(&gpu);
    process_ledger_free(gpu.ledger);
}

TEST(a_reused_pid_is_another_process)
{
    struct gpu gpu = new_gpu();
    RUN(&gpu, 5, {1, 300, 0});
    RUN(&gpu, 100, {1, 300, 1, .job = 1});
    gpu.start_ticks++;
    RUN(&gpu, 100, {1, 100, 1, .job = 2});
    finish(&gpu);
    assert_near(estimate_of(&gpu, 0)->energy.joules, 100 * 300, 0.01);
    assert_near(estimate_of(&gpu, 1)->energy.joules, 100 * 100, 0.01);
    process_ledger_free(gpu.ledger);
}

TEST(thousands_of_jobs_keep_the_tables_bounded_and_the_server_whole)
{
    struct gpu gpu = new_gpu();
    RUN(&gpu, 5, {1, 300, 0});
    for (int job = 10; job < 1510; job++)
        RUN(&gpu, 2, {1, 300, 1}, {job, 300, 1, .job = job});
    finish(&gpu);
    size_t series = 0;
    VEC_EACH (workload, &gpu.ledger->workloads)
        series += (*workload)->has_series;
    assert_between(series, 2, MAX_SERIES + 1);
    assert_between(gpu.ledger->processes.count, 100, 150);
    assert_between(gpu.ledger->workloads.count, 100, 1024);
    assert_between(gpu.ledger->mixes.count, 1, 64);
    assert_near(estimate_of(&gpu, 0)->energy.joules, gpu.true_j[1], 0.05);
    process_ledger_free(gpu.ledger);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(time_apart_reveals_each_power_even_afterwards),
        cmocka_unit_test(processes_that_join_in_turn_are_told_apart),
        cmocka_unit_test(always_busy_processes_get_wide_bounds_but_their_job_does_not),
        cmocka_unit_test(a_cool_start_up_does_not_set_a_long_runs_power),
        cmocka_unit_test(bounds_hold_while_idle_power_is_unknown),
        cmocka_unit_test(a_hidden_neighbour_is_not_billed_to_the_visible_process),
        cmocka_unit_test(without_utilization_only_a_lone_process_gets_energy),
        cmocka_unit_test(samples_under_other_pids_leave_the_listed_ones_unknown),
        cmocka_unit_test(a_sensors_gap_is_unassigned),
        cmocka_unit_test(a_reused_pid_is_another_process),
        cmocka_unit_test(thousands_of_jobs_keep_the_tables_bounded_and_the_server_whole)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
