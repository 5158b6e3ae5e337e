#include "monitor/prometheus/metrics.h"

#include <math.h>

#include "monitor/prometheus/text_format.h"
#include "monitor/tokens/figures.h"

struct metric_source {
    const struct monitor_state *state;
    const struct sensor_state *entry;
};

static double channel_value(struct metric_source of, enum channel channel)
{
    return state_value(of.state, of.entry, channel);
}

static double joules(struct metric_source of)
{
    return of.entry->joules;
}

static double watts(struct metric_source of)
{
    return state_recent_w(of.state, of.entry);
}

static double celsius(struct metric_source of)
{
    return channel_value(of, CHANNEL_TEMP_C);
}

static double limit_w(struct metric_source of)
{
    double now_w = channel_value(of, CHANNEL_LIMIT_MW) / 1e3;
    return isnan(now_w) && of.entry->sensor->info.limit_w > 0 ? of.entry->sensor->info.limit_w
                                                              : now_w;
}

/* Up to the last reading, which is at most a second old. */
static double throttled_s(struct metric_source of)
{
    const struct level *throttled = &of.entry->stats->throttled;
    return throttled->last.t_ns ? throttled->integral : NAN;
}

static double failed_reads(struct metric_source of)
{
    return (double)of.entry->stats->failed_reads;
}

static double is_up(struct metric_source of)
{
    return !isnan(watts(of));
}

static double is_counted(struct metric_source of)
{
    return of.entry->stats->role == SENSOR_COUNTED;
}

static const struct metric {
    const char *name, *help;
    double (*value)(struct metric_source of);
} metrics[] = {
    {"energy_joules_total", "Energy since the monitor started.", joules},
    {"power_watts", "Mean power over the last second.", watts},
    {"temperature_celsius", "Temperature of the chip.", celsius},
    {"power_limit_watts", "Power limit that is enforced.", limit_w},
    {"throttled_seconds_total", "Time slowed by a power cap or by heat.", throttled_s},
    {"failed_reads_total", "Readings that failed after having worked.", failed_reads},
    {"sensor_up", "Whether the sensor gave its power within the last second.", is_up},
    {"sensor_counted", "Whether all readings so far make the sensor part of the total.",
     is_counted},
};

static void print_name(FILE *out, const char *name, const struct monitor_state *state)
{
    fprintf(out, "ergtrace_%s", name);
    text_format_label(out, "{", "host", state->host);
}

static void print_sensor_labels(FILE *out, const struct sensor_state *entry)
{
    const struct sensor_info *info = &entry->sensor->info;
    text_format_label(out, ",", "sensor", info->label);
    text_format_label(out, ",", "uuid", info->id);
    text_format_label(out, ",", "model", info->model);
    text_format_label(out, ",", "scope", info->scope);
    text_format_label(out, ",", "counted", entry->labelled_counted ? "true" : "false");
}

static void print_metric(FILE *out, const struct monitor_state *state, const struct metric *metric)
{
    text_format_help(out, metric->name, metric->help);
    VEC_EACH (entry, &state->sensors) {
        double value = metric->value((struct metric_source){state, entry});
        if (!isfinite(value))
            continue;
        print_name(out, metric->name, state);
        print_sensor_labels(out, entry);
        fprintf(out, "} %.3f\n", value);
    }
}

static void print_count(FILE *out, const struct monitor_state *state, const char *name,
                        const char *help, int64_t count)
{
    text_format_help(out, name, help);
    print_name(out, name, state);
    fprintf(out, "} %lld\n", (long long)count);
}

static void print_figure(FILE *out, const struct monitor_state *state, const char *name,
                         const char *help, double value)
{
    text_format_help(out, name, help);
    if (!isfinite(value))
        return;
    print_name(out, name, state);
    fprintf(out, "} %.15g\n", value);
}

static void print_span_energy(FILE *out, const struct monitor_state *state, const char *name,
                              const char *help, bool only_idle)
{
    text_format_help(out, name, help);
    for (size_t i = 0; i < state->sensors.count; i++) {
        const double *by_kind = state->work->accounts.items[i].joules;
        if (isnan(state->sensors.items[i].joules))
            continue;
        print_name(out, name, state);
        print_sensor_labels(out, &state->sensors.items[i]);
        fprintf(out, "} %.3f\n", by_kind[SPAN_IDLE] + (only_idle ? 0 : by_kind[SPAN_BUSY]));
    }
}

static void print_work(FILE *out, const struct monitor_state *state)
{
    struct work_figures figures = work_figures_of(state->work);
    print_count(out, state, "work_up", "Whether the last scrape of the server worked.",
                state->work->up);
    print_span_energy(out, state, "work_energy_joules_total",
                      "Energy of the time in which tokens were counted.", false);
    if (figures.knows_idle)
        print_span_energy(out, state, "work_idle_energy_joules_total",
                          "The part of that energy in which the server was idle.", true);
    print_figure(out, state, "work_input_tokens_total", "Input tokens in that time.",
                 figures.input_tokens);
    print_figure(out, state, "work_output_tokens_total", "Output tokens in that time.",
                 figures.output_tokens);
    print_figure(out, state, "work_requests_total", "Requests that ended in that time.",
                 figures.requests);
    print_figure(out, state, "work_uncounted_seconds_total",
                 "Time in which tokens were not counted.", state->work->seconds[SPAN_UNCOUNTED]);
    print_figure(out, state, "work_joules_per_output_token",
                 "All energy over the output tokens, since the monitor started.",
                 figures.total.per_output_token);
    print_figure(out, state, "work_joules_per_input_token",
                 "The same energy over the input tokens.", figures.total.per_input_token);
}

#define MEMBER_OF(type, object, offset) (*(const type *)((const char *)(object) + (offset)))

static void print_remainder(FILE *out, const struct monitor_state *state, const char *name,
                            const char *help, size_t offset)
{
    text_format_help(out, name, help);
    VEC_EACH (entry, &state->sensors) {
        if (!entry->processes || isnan(entry->joules) ||
            (offset == offsetof(struct remainder, idle_j) &&
             !process_ledger_saw_rest(entry->processes)))
            continue;
        print_name(out, name, state);
        print_sensor_labels(out, entry);
        fprintf(out, "} %.3f\n", MEMBER_OF(double, &entry->processes->running, offset));
    }
}

/* Anyone may read the page, so it has no pids or names. */
static void print_workloads(FILE *out, const struct monitor_state *state, const char *name,
                            const char *help, size_t offset)
{
    text_format_help(out, name, help);
    VEC_EACH (entry, &state->sensors) {
        if (!entry->processes || isnan(entry->joules))
            continue;
        VEC_EACH (slot, &entry->processes->workloads) {
            const struct workload_account *account = *slot;
            if (!account->has_series)
                continue;
            print_name(out, name, state);
            print_sensor_labels(out, entry);
            text_format_label(out, ",", "slurm_job", account->workload.slurm_job);
            text_format_label(out, ",", "pod_uid", account->workload.pod);
            text_format_label(out, ",", "container_id", account->workload.container);
            fprintf(out, "} %.3f\n", MEMBER_OF(double, &account->estimates.running.energy, offset));
        }
    }
}

static void print_processes(FILE *out, const struct monitor_state *state)
{
    print_workloads(out, state, "workload_estimated_joules_total",
                    "Energy above idle of a job, pod or container, estimated from utilization.",
                    offsetof(struct bounded_energy, joules));
    print_workloads(out, state, "workload_low_joules_total", "A lower bound on that estimate.",
                    offsetof(struct bounded_energy, low_j));
    print_workloads(out, state, "workload_high_joules_total", "An upper bound on that estimate.",
                    offsetof(struct bounded_energy, high_j));
    print_remainder(out, state, "idle_estimated_joules_total",
                    "Energy that the GPU would have used at rest.",
                    offsetof(struct remainder, idle_j));
    print_remainder(out, state, "unassigned_joules_total",
                    "Energy above idle that no process accounts for.",
                    offsetof(struct remainder, unassigned_j));
}

static bool reads_processes(const struct monitor_state *state)
{
    VEC_EACH (entry, &state->sensors)
        if (entry->processes)
            return true;
    return false;
}

void metrics_print(const struct monitor_state *state, FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        print_metric(out, state, &metrics[i]);
    print_count(out, state, "deadlines_total", "Sampling intervals that have begun.",
                state->deadlines);
    print_count(out, state, "deadlines_missed_total", "Sampling intervals without a sample.",
                state->deadlines - state->rows);
    if (reads_processes(state))
        print_processes(out, state);
    if (state->work)
        print_work(out, state);
}
