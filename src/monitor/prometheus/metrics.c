#include "monitor/prometheus/metrics.h"

#include <math.h>

struct reading_of {
    const struct watch *watch;
    const struct watched *watched;
};

static double channel_value(struct reading_of of, enum channel channel)
{
    return watched_value(of.watch, of.watched, channel);
}

static double joules(struct reading_of of)
{
    return of.watched->joules;
}

static double watts(struct reading_of of)
{
    return watched_recent_w(of.watch, of.watched);
}

static double celsius(struct reading_of of)
{
    return channel_value(of, CHANNEL_TEMP_C);
}

static double limit_w(struct reading_of of)
{
    double now_w = channel_value(of, CHANNEL_LIMIT_MW) / 1e3;
    return isnan(now_w) && of.watched->sensor->info.limit_w > 0 ? of.watched->sensor->info.limit_w
                                                                : now_w;
}

/* Up to the last reading, which is at most a second old. */
static double throttled_s(struct reading_of of)
{
    const struct level *throttled = &of.watched->stats->throttled;
    return throttled->last.t_ns ? throttled->integral : NAN;
}

static double failed_reads(struct reading_of of)
{
    return (double)of.watched->stats->failed_reads;
}

static double is_up(struct reading_of of)
{
    return !isnan(watts(of));
}

static const struct metric {
    const char *name, *help;
    double (*value)(struct reading_of of);
} metrics[] = {
    {"energy_joules_total", "Energy since the monitor started.", joules},
    {"power_watts", "Mean power over the last second.", watts},
    {"temperature_celsius", "Temperature of the chip.", celsius},
    {"power_limit_watts", "Power limit that is enforced.", limit_w},
    {"throttled_seconds_total", "Time slowed by a power cap or by heat.", throttled_s},
    {"failed_reads_total", "Readings that failed after having worked.", failed_reads},
    {"sensor_up", "Whether the sensor gave its power within the last second.", is_up},
};

static void print_label(FILE *out, const char *lead, const char *name, const char *value)
{
    char *valid = text_valid_utf8(value);
    fprintf(out, "%s%s=\"", lead, name);
    for (const char *c = valid; *c; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n')
            fputc('\\', out);
        fputc(*c == '\n' ? 'n' : *c, out);
    }
    fputc('"', out);
    free(valid);
}

static void print_name(FILE *out, const char *name, const struct watch *watch)
{
    fprintf(out, "ergtrace_%s", name);
    print_label(out, "{", "host", watch->host);
}

static void print_help(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP ergtrace_%s %s\n# TYPE ergtrace_%s %s\n", name, help, name,
            text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void print_metric(FILE *out, const struct watch *watch, const struct metric *metric)
{
    print_help(out, metric->name, metric->help);
    VEC_EACH (watched, &watch->sensors) {
        const struct sensor_info *info = &watched->sensor->info;
        double value = metric->value((struct reading_of){watch, watched});
        if (!isfinite(value))
            continue;
        print_name(out, metric->name, watch);
        print_label(out, ",", "sensor", info->label);
        print_label(out, ",", "uuid", info->id);
        print_label(out, ",", "model", info->model);
        print_label(out, ",", "scope", info->scope);
        print_label(out, ",", "counted", watched->stats->role == SENSOR_COUNTED ? "true" : "false");
        fprintf(out, "} %.3f\n", value);
    }
}

static void print_count(FILE *out, const struct watch *watch, const char *name, const char *help,
                        int64_t count)
{
    print_help(out, name, help);
    print_name(out, name, watch);
    fprintf(out, "} %lld\n", (long long)count);
}

void metrics_print(const struct watch *watch, FILE *out)
{
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        print_metric(out, watch, &metrics[i]);
    print_count(out, watch, "deadlines_total", "Sampling intervals that have begun.",
                watch->deadlines);
    print_count(out, watch, "deadlines_missed_total", "Sampling intervals without a sample.",
                watch->deadlines - watch->rows);
}
