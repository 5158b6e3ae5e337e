#include "monitor/processes/estimate/ledger.h"

#include <math.h>

#include "base/clock.h"
#include "monitor/processes/estimate/power_fit.h"

#define MAX_MIXES 64
#define MAX_ENDED 128     /* accounts of processes that have ended; the smallest are merged */
#define MAX_PROCESSES 512 /* any more count as unlisted */
#define MAX_WORKLOADS 1024
#define ENDED_NS (10 * NS_PER_S) /* until then, outputs may still show the process */
/* A series outlasts its workload, so that its end is scraped. */
#define SERIES_NS (300 * NS_PER_S)
#define MAX_WINDOW_S 5.0      /* the driver's buffer of utilization may not cover more */
#define MIN_WINDOW_S 0.5      /* a shorter one's mean power is too noisy to learn from */
#define MIN_UTILIZATION 0.05  /* of the whole GPU, to count as busy on its own */
#define REST_UTILIZATION 0.01 /* of the processes, in a window that shows the idle power */
#define REST_SHARE 0.7

static void add_energy(struct bounded_energy *sum, struct bounded_energy part)
{
    sum->joules += part.joules;
    sum->low_j += part.low_j;
    sum->high_j += part.high_j;
}

struct process_ledger *process_ledger_create(int64_t origin_ns)
{
    struct process_ledger *ledger = new_array(1, sizeof *ledger);
    ledger->now_ns = origin_ns;
    ledger->had_power = true;
    ledger->scale = 1;
    VEC_PUSH(&ledger->workloads, new_array(1, sizeof(struct workload_account)));
    ledger->workloads.items[0]->has_series = true;
    return ledger;
}

static struct workload_account *workload_account_of(struct process_ledger *ledger,
                                                    const struct workload *workload)
{
    VEC_EACH (account, &ledger->workloads)
        if (workload_equal(&(*account)->workload, workload))
            return *account;
    struct workload_account *account = new_array(1, sizeof *account);
    account->workload = *workload;
    VEC_PUSH(&ledger->workloads, account);
    return account;
}

static struct process_account *account_of(struct process_ledger *ledger,
                                          const struct process_reading *reading)
{
    const struct process_identity *identity = &reading->identity;
    for (size_t i = ledger->processes.count; i-- > 0;) {
        struct process_account *process = ledger->processes.items[i];
        if (process->identity.pid != identity->pid)
            continue;
        /* Without a start time, only an unbroken presence shows that it is the same process. */
        if (identity->start_ticks ? identity->start_ticks == process->identity.start_ticks
                                  : process->present[WINDOW_NOW])
            return process;
    }
    if ((!reading->listed && !identity->found) || ledger->processes.count >= MAX_PROCESSES)
        return &ledger->unlisted;
    struct process_account *process = new_array(1, sizeof *process);
    *process = (struct process_account){*identity, workload_account_of(ledger, &identity->workload),
                                        .first_ns = ledger->now_ns, .busy_w = 1};
    process->workload->process_count++;
    VEC_PUSH(&ledger->processes, process);
    return process;
}

static void shift_process(struct process_account *process, bool has_list)
{
    for (int i = 0; i < WINDOW_AFTER; i++) {
        process->present[i] = process->present[i + 1];
        process->utilization[i] = process->utilization[i + 1];
    }
    process->present[WINDOW_AFTER] = process->listed;
    process->utilization[WINDOW_AFTER] = 0;
    process->listed &= !has_list;
}

static void shift_windows(struct process_ledger *ledger, struct usage_window next)
{
    memmove(ledger->windows, ledger->windows + 1, WINDOW_AFTER * sizeof next);
    shift_process(&ledger->unlisted, next.has_list);
    VEC_EACH (process, &ledger->processes) {
        shift_process(*process, next.has_list);
        next.has_context |= (*process)->present[WINDOW_AFTER];
    }
    ledger->windows[WINDOW_AFTER] = next;
}

static bool is_active(const struct process_account *process)
{
    const double *utilization = process->utilization;
    return utilization[WINDOW_BEFORE] + utilization[WINDOW_NOW] + utilization[WINDOW_AFTER] > 0;
}

/* Whether the GPU may have worked, in or next to the window, going by its own utilization. */
static bool gpu_may_be_busy(const struct process_ledger *ledger)
{
    const struct usage_window *now = &ledger->windows[WINDOW_NOW];
    for (int i = 0; i < WINDOW_COUNT; i++)
        if (ledger->windows[i].utilization >= MIN_UTILIZATION)
            return true;
    return !now->has_utilization && isnan(now->utilization) && (now->has_context || !now->has_list);
}

static void add_member(struct mix *mix, struct process_account *process, double utilization)
{
    VEC_PUSH(&mix->members, (struct mix_member){process, utilization * mix->seconds});
}

/* The window as a mix of its own. It has no members and is not blind if the GPU was idle. */
static struct mix mix_of_window(struct process_ledger *ledger)
{
    const struct usage_window *now = &ledger->windows[WINDOW_NOW];
    struct mix mix = {.last_ns = ledger->now_ns, .seconds = now->seconds, .joules = now->joules};
    bool trusted = now->has_power && now->seconds <= MAX_WINDOW_S;
    if (trusted && now->has_utilization) {
        /* The driver may number processes differently in its list and its samples. Then any
         * process that never had a sample may be the unlisted one. */
        bool has_unlisted = is_active(&ledger->unlisted);
        VEC_EACH (process, &ledger->processes)
            if (is_active(*process) ||
                (has_unlisted && (*process)->present[WINDOW_NOW] && !(*process)->ever_active))
                add_member(&mix, *process, (*process)->utilization[WINDOW_NOW]);
        if (has_unlisted)
            add_member(&mix, &ledger->unlisted, ledger->unlisted.utilization[WINDOW_NOW]);
        mix.blind = has_unlisted && mix_busy_s(&mix) <= VEC_LAST(&mix.members)->busy_s &&
                    !ledger->ever_had_utilization;
        mix.gpu_busy_s = isnan(now->utilization) ? 0 : now->utilization * now->seconds;
    }
    if (mix.members.count || (trusted && !gpu_may_be_busy(ledger) &&
                              !idle_power_is_exceeded(&ledger->idle, now->joules / now->seconds)))
        return mix;
    VEC_EACH (process, &ledger->processes)
        if ((*process)->present[WINDOW_NOW])
            add_member(&mix, *process, 0);
    /* Where the driver gives no process's utilization, the only process gets the energy. */
    mix.blind =
        !trusted || !now->has_list || mix.members.count != 1 || ledger->ever_had_utilization;
    mix.gpu_busy_s = 0;
    return mix;
}

static bool has_same_members(const struct mix *a, const struct mix *b)
{
    bool same = a->blind == b->blind && a->members.count == b->members.count;
    for (size_t i = 0; same && i < a->members.count; i++)
        same = a->members.items[i].process == b->members.items[i].process;
    return same;
}

static void settle_mix(struct process_ledger *ledger, struct mix *mix)
{
    mix_divide(mix, idle_power_estimate(&ledger->idle), mix_hidden_share(mix), VERSION_SETTLED,
               &ledger->settled);
    VEC_FREE(&mix->members);
    *mix = ledger->mixes.items[--ledger->mixes.count];
}

static struct mix *open_mix_like(struct process_ledger *ledger, const struct mix *window)
{
    struct mix *oldest = ledger->mixes.items;
    VEC_EACH (mix, &ledger->mixes) {
        if (has_same_members(mix, window))
            return mix;
        oldest = mix->last_ns < oldest->last_ns ? mix : oldest;
    }
    if (oldest && ledger->mixes.count >= MAX_MIXES)
        settle_mix(ledger, oldest);
    struct mix mix = {.blind = window->blind};
    VEC_EACH (member, &window->members)
        add_member(&mix, member->process, 0);
    VEC_PUSH(&ledger->mixes, mix);
    return VEC_LAST(&ledger->mixes);
}

static void add_to_mix(struct mix *mix, const struct mix *window)
{
    mix->last_ns = window->last_ns;
    mix->seconds += window->seconds;
    mix->joules += window->joules;
    mix->gpu_busy_s += window->gpu_busy_s;
    mix->unmeasured_s += window->unmeasured_s;
    add_energy(&mix->idle, window->idle);
    VEC_EACH (member, &window->members) {
        mix->members.items[member - window->members.items].busy_s += member->busy_s;
        member->process->busy_s += member->busy_s;
    }
}

static double mean_w(const struct usage_window *window)
{
    return window->seconds > 0 ? window->joules / window->seconds : 0;
}

static bool is_at_rest(const struct usage_window *window)
{
    return window->process_utilization <= REST_UTILIZATION &&
           !(window->utilization >= MIN_UTILIZATION) &&
           (window->has_utilization || !isnan(window->utilization) || !window->has_context);
}

static void learn_idle_power(struct process_ledger *ledger)
{
    const struct usage_window *windows = ledger->windows, *now = &windows[WINDOW_NOW];
    if (!now->has_power || !now->has_list || now->seconds < MIN_WINDOW_S ||
        now->seconds > MAX_WINDOW_S || !(now->median_w > 0) ||
        now->has_context != now->keeps_context)
        return;
    /* Utilization lags, so a window next to work is believed only if it drew clearly less. */
    bool next_to_work = !is_at_rest(&windows[WINDOW_BEFORE]) || !is_at_rest(&windows[WINDOW_AFTER]);
    double nearby_w = fmax(mean_w(&windows[WINDOW_BEFORE]), mean_w(&windows[WINDOW_AFTER]));
    if (is_at_rest(now) && (!next_to_work || now->median_w <= REST_SHARE * nearby_w))
        idle_power_add_idle(&ledger->idle, now->has_context, now->median_w);
    else if (now->has_context)
        idle_power_add_busy(&ledger->idle, mean_w(now));
}

static void divide_busy_window(struct process_ledger *ledger, struct mix *window,
                               struct remainder *remainder)
{
    struct idle_estimate idle = idle_power_estimate(&ledger->idle);
    if (idle_power_is_measured(&ledger->idle))
        window->idle = (struct bounded_energy){fmin(idle.watts * window->seconds, window->joules),
                                               fmin(idle.low_w * window->seconds, window->joules),
                                               fmin(idle.high_w * window->seconds, window->joules)};
    else
        window->unmeasured_s = window->seconds;
    struct mix *mix = open_mix_like(ledger, window);
    add_to_mix(mix, window);
    power_fit(&ledger->mixes, idle);
    mix_divide(window, idle, mix_hidden_share(mix), VERSION_RUNNING, remainder);
}

static void divide_window(struct process_ledger *ledger)
{
    const struct usage_window *now = &ledger->windows[WINDOW_NOW];
    if (now->seconds <= 0)
        return;
    VEC_EACH (process, &ledger->processes)
        (*process)->watts = 0;
    learn_idle_power(ledger);
    struct mix window = mix_of_window(ledger);
    struct remainder remainder = {0};
    if (window.members.count || window.blind) {
        divide_busy_window(ledger, &window, &remainder);
    } else {
        ledger->settled.idle_j += remainder.idle_j = now->joules;
    }
    VEC_FREE(&window.members);
    ledger->running.idle_j += remainder.idle_j;
    ledger->running.unassigned_j += remainder.unassigned_j;
    ledger->last_w =
        (struct remainder){remainder.idle_j / now->seconds, remainder.unassigned_j / now->seconds};
    ledger->divided_j += now->joules;
    ledger->blind_s +=
        now->has_list && !now->has_utilization && now->has_context ? now->seconds : 0;
    ledger->unlisted_s += now->has_list ? 0 : now->seconds;
}

static void revise(struct process_ledger *ledger)
{
    struct idle_estimate idle = idle_power_estimate(&ledger->idle);
    ledger->revised = ledger->settled;
    VEC_EACH (process, &ledger->processes)
        (*process)->estimates.revised = (*process)->estimates.settled;
    VEC_EACH (workload, &ledger->workloads)
        (*workload)->estimates.revised = (*workload)->estimates.settled;
    VEC_EACH (mix, &ledger->mixes)
        mix_divide(mix, idle, mix_hidden_share(mix), VERSION_REVISED, &ledger->revised);
}

static void merge_process(struct process_ledger *ledger, size_t index)
{
    struct process_account **slot = &ledger->processes.items[index], *process = *slot;
    for (size_t i = ledger->mixes.count; i-- > 0;) {
        bool is_member = false;
        VEC_EACH (member, &ledger->mixes.items[i].members)
            is_member |= member->process == process;
        if (is_member)
            settle_mix(ledger, &ledger->mixes.items[i]);
    }
    add_energy(&ledger->merged, process->estimates.settled.energy);
    ledger->merged_count++;
    process->workload->process_count--;
    free(process);
    /* The order stays, since it is that of the mixes' members. */
    memmove(slot, slot + 1,
            (--ledger->processes.count - index) * VEC_ITEM_SIZE(&ledger->processes));
}

/* Returns whether it merged one. */
static bool merge_smallest_ended(struct process_ledger *ledger)
{
    size_t ended = 0, smallest = 0;
    double smallest_j = INFINITY;
    for (size_t i = 0; i < ledger->processes.count; i++) {
        const struct process_account *process = ledger->processes.items[i];
        if (process->listed || ledger->now_ns - process->last_ns < ENDED_NS || is_active(process))
            continue;
        ended++;
        if (process->estimates.revised.energy.joules < smallest_j) {
            smallest_j = process->estimates.revised.energy.joules;
            smallest = i;
        }
    }
    if (ended > MAX_ENDED)
        merge_process(ledger, smallest);
    return ended > MAX_ENDED;
}

static void retire_workloads(struct process_ledger *ledger)
{
    size_t series = 0, kept = 1, count = ledger->workloads.count;
    for (size_t i = 1; i < ledger->workloads.count; i++) {
        struct workload_account *account = ledger->workloads.items[i];
        account->has_series &= ledger->now_ns - account->last_ns < SERIES_NS;
        series += account->has_series;
        if (count > MAX_WORKLOADS && !account->process_count && !account->has_series) {
            free(account);
            count--;
        } else {
            ledger->workloads.items[kept++] = account;
        }
    }
    ledger->workloads.count = kept;
    VEC_EACH (account, &ledger->workloads)
        if (!(*account)->has_series && (*account)->last_ns == ledger->now_ns &&
            series < MAX_SERIES) {
            (*account)->has_series = true;
            series++;
        }
}

/* What a workload without a series used is counted under the empty one. */
static void pool_running_estimates(struct process_ledger *ledger)
{
    struct bounded_energy *pool = &ledger->workloads.items[0]->estimates.running.energy;
    VEC_EACH (account, &ledger->workloads) {
        struct estimate *running = &(*account)->estimates.running;
        if ((*account)->has_series)
            continue;
        add_energy(pool, running->energy);
        *running = (struct estimate){0};
    }
}

static void add_process(struct process_ledger *ledger, const struct process_reading *reading)
{
    struct process_account *process = account_of(ledger, reading);
    struct usage_window *window = &ledger->windows[WINDOW_AFTER];
    window->keeps_context |= process->present[WINDOW_AFTER] && reading->listed;
    window->process_utilization += reading->utilization;
    process->present[WINDOW_AFTER] = window->has_context = true;
    process->utilization[WINDOW_AFTER] += reading->utilization;
    if (!process->workload)
        return;
    process->listed |= reading->listed;
    process->ever_active |= reading->utilization > 0;
    process->last_ns = process->workload->last_ns = ledger->now_ns;
    ledger->ever_had_utilization |= reading->utilization > 0;
}

void process_ledger_add(struct process_ledger *ledger, const struct usage_reading *reading,
                        double joules)
{
    bool has_power = !isnan(joules);
    /* When a sensor returns, its first window may hold the energy of the whole gap. */
    struct usage_window window = {fmax(ns_to_s(reading->t_ns - ledger->now_ns), 0),
                                  0,
                                  reading->utilization,
                                  reading->has_list,
                                  reading->has_utilization,
                                  has_power && ledger->had_power,
                                  .median_w = reading->median_w};
    if (window.seconds > 0) {
        window.joules = has_power ? fmax(joules - ledger->read_j, 0) : 0;
        ledger->read_j += window.joules;
        ledger->had_power = has_power;
        ledger->now_ns = reading->t_ns;
    }
    shift_windows(ledger, window);
    VEC_EACH (process, &reading->processes)
        add_process(ledger, process);
    retire_workloads(ledger);
    divide_window(ledger);
    pool_running_estimates(ledger);
    while (merge_smallest_ended(ledger)) {
    }
    revise(ledger);
}

void process_ledger_finish(struct process_ledger *ledger, double joules)
{
    /* The final energy differs a little from the running one. The last window takes that. */
    struct usage_window *last = &ledger->windows[WINDOW_AFTER];
    if (!isnan(joules))
        last->joules = fmax(joules - ledger->divided_j, 0);
    shift_windows(ledger, (struct usage_window){0});
    divide_window(ledger);
    pool_running_estimates(ledger);
    power_fit(&ledger->mixes, idle_power_estimate(&ledger->idle));
    if (joules > ledger->divided_j * (1 + 1e-9)) {
        ledger->settled.unassigned_j += joules - ledger->divided_j;
        ledger->divided_j = joules;
    } else if (joules < ledger->divided_j) {
        ledger->scale = joules / ledger->divided_j;
    }
    revise(ledger);
}

void process_ledger_free(struct process_ledger *ledger)
{
    VEC_EACH (mix, &ledger->mixes)
        VEC_FREE(&mix->members);
    VEC_EACH (process, &ledger->processes)
        free(*process);
    VEC_EACH (workload, &ledger->workloads)
        free(*workload);
    VEC_FREE(&ledger->mixes);
    VEC_FREE(&ledger->processes);
    VEC_FREE(&ledger->workloads);
    free(ledger);
}
