#include "doctor/sensor_timing.h"

#include <math.h>

#include "base/stats/quantiles.h"

/* Fast calls are timed apart from slow ones, which would hide a quick update. */
static const struct phase {
    bool slow;
    int64_t length_ns, pause_ns;
} phases[] = {
    {false, 600 * NS_PER_MS, 200 * NS_PER_US},
    {true, 1200 * NS_PER_MS, 500 * NS_PER_US},
};

#define SLOWEST_COUNTER_NS                                                                         \
    (2200 * NS_PER_MS) /* a counter that has not risen by then is reported as stuck */
#define BUFFER_PERIOD_NS (100 * NS_PER_MS)

struct channel_check {
    struct sensor *sensor;
    enum channel channel;
    struct quantiles call_us;
    int64_t reads, read_ns, answers, changes;
    struct sample last, first_change, last_change;
    double watched_s;
};

static void on_sample(void *context, enum channel channel, struct sample sample)
{
    struct channel_check *check = context;
    if (sample.value == NO_VALUE)
        return;
    if (channel == CHANNEL_BUFFERED_MW || (check->answers && sample.value != check->last.value)) {
        check->first_change = check->changes++ ? check->first_change : sample;
        check->last_change = sample;
    }
    check->answers++;
    check->last = sample;
}

static void try_once(struct channel_check *check)
{
    int64_t began_ns = clock_now_ns();
    if (check->channel == CHANNEL_BUFFERED_MW && began_ns - check->read_ns < BUFFER_PERIOD_NS)
        return;
    check->sensor->backend->read(check->sensor, CHANNEL_BIT(check->channel),
                                 &(struct sample_sink){on_sample, check});
    quantiles_add(&check->call_us, (double)(clock_now_ns() - began_ns) / NS_PER_US, 1);
    check->read_ns = began_ns;
    check->reads++;
}

static void run_phase(struct channel_check *checks, size_t count, const struct phase *phase,
                      const char *_Atomic *in_call)
{
    int64_t began_ns = clock_now_ns();
    for (int64_t length_ns = phase->length_ns; clock_now_ns() - began_ns < length_ns;) {
        length_ns = 0;
        for (struct channel_check *check = checks; check < checks + count; check++) {
            if (!(check->sensor->slow_channels & CHANNEL_BIT(check->channel)) == phase->slow)
                continue;
            *in_call = check->sensor->backend->name;
            try_once(check);
            check->watched_s = ns_to_s(clock_now_ns() - began_ns);
            bool awaited =
                check->channel == CHANNEL_ENERGY_MJ && check->answers && check->changes < 2;
            length_ns = MAX(length_ns, awaited ? SLOWEST_COUNTER_NS : phase->length_ns);
        }
        clock_sleep_ns(phase->pause_ns);
    }
}

static struct finding conclude(const struct channel_check *check)
{
    double span_s = ns_to_s(check->last_change.t_ns - check->first_change.t_ns);
    bool has_period = check->changes > 1;
    struct finding finding = {
        .sensor = check->sensor,
        .channel = check->channel,
        .watts = check->answers ? (double)check->last.value / 1e3 : NAN,
        .call_s = quantiles_at(&check->call_us, 0.5) / 1e6,
        .update_s = has_period ? span_s / (double)(check->changes - 1) : NAN,
        .at_every_read = check->channel != CHANNEL_BUFFERED_MW && has_period &&
                         10 * (check->changes + 1) > 9 * check->reads,
        .answered = check->answers,
        .watched_s = check->watched_s,
    };
    if (check->channel == CHANNEL_ENERGY_MJ) {
        double joules = (double)(check->last_change.value - check->first_change.value) / 1e3;
        finding.watts = has_period && joules > 0 ? joules / span_s : NAN;
    }
    return finding;
}

finding_vec sensor_check_run(sensor_vec *sensors, const char *_Atomic *in_call)
{
    VEC(struct channel_check) checks = {0};
    VEC_EACH (sensor, sensors)
        for (enum channel channel = 0; channel < ENERGY_CHANNEL_COUNT; channel++)
            if (sensor->channels & CHANNEL_BIT(channel))
                VEC_PUSH(&checks, (struct channel_check){sensor, channel});
    for (size_t i = 0; checks.count && i < COUNT_OF(phases); i++)
        run_phase(checks.items, checks.count, &phases[i], in_call);
    finding_vec findings = {0};
    VEC_EACH (check, &checks) {
        VEC_PUSH(&findings, conclude(check));
        quantiles_free(&check->call_us);
    }
    VEC_FREE(&checks);
    return findings;
}
