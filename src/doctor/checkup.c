#include "doctor/checkup.h"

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

#define SLOWEST_COUNTER_NS (2200 * NS_PER_MS) /* waited for, before one is called stuck */
#define BUFFER_PERIOD_NS (100 * NS_PER_MS)

struct trial {
    struct sensor *sensor;
    enum channel channel;
    struct quantiles call_us;
    int64_t reads, read_ns, answers, changes;
    struct sample last, first_change, last_change;
    double watched_s;
};

static void take(void *context, enum channel channel, struct sample sample)
{
    struct trial *trial = context;
    if (sample.value == NO_VALUE)
        return;
    if (channel == CHANNEL_BUFFERED_MW || (trial->answers && sample.value != trial->last.value)) {
        trial->first_change = trial->changes++ ? trial->first_change : sample;
        trial->last_change = sample;
    }
    trial->answers++;
    trial->last = sample;
}

static void try_once(struct trial *trial)
{
    int64_t began_ns = clock_now_ns();
    if (trial->channel == CHANNEL_BUFFERED_MW && began_ns - trial->read_ns < BUFFER_PERIOD_NS)
        return;
    trial->sensor->backend->read(trial->sensor, CHANNEL_BIT(trial->channel),
                                 &(struct sample_sink){take, trial});
    quantiles_add(&trial->call_us, (double)(clock_now_ns() - began_ns) / NS_PER_US, 1);
    trial->read_ns = began_ns;
    trial->reads++;
}

static void run_phase(struct trial *trials, size_t count, const struct phase *phase,
                      const char *_Atomic *in_call)
{
    int64_t began_ns = clock_now_ns();
    for (int64_t length_ns = phase->length_ns; clock_now_ns() - began_ns < length_ns;) {
        length_ns = 0;
        for (struct trial *trial = trials; trial < trials + count; trial++) {
            if (!(trial->sensor->slow_channels & CHANNEL_BIT(trial->channel)) == phase->slow)
                continue;
            *in_call = trial->sensor->backend->name;
            try_once(trial);
            trial->watched_s = ns_to_s(clock_now_ns() - began_ns);
            bool awaited =
                trial->channel == CHANNEL_ENERGY_MJ && trial->answers && trial->changes < 2;
            length_ns = MAX(length_ns, awaited ? SLOWEST_COUNTER_NS : phase->length_ns);
        }
        clock_sleep_ns(phase->pause_ns);
    }
}

static struct finding conclude(const struct trial *trial)
{
    double span_s = ns_to_s(trial->last_change.t_ns - trial->first_change.t_ns);
    bool has_period = trial->changes > 1;
    struct finding finding = {
        .sensor = trial->sensor,
        .channel = trial->channel,
        .watts = trial->answers ? (double)trial->last.value / 1e3 : NAN,
        .call_s = quantiles_at(&trial->call_us, 0.5) / 1e6,
        .update_s = has_period ? span_s / (double)(trial->changes - 1) : NAN,
        .at_every_read = trial->channel != CHANNEL_BUFFERED_MW && has_period &&
                         10 * (trial->changes + 1) > 9 * trial->reads,
        .answered = trial->answers,
        .watched_s = trial->watched_s,
    };
    if (trial->channel == CHANNEL_ENERGY_MJ) {
        double joules = (double)(trial->last_change.value - trial->first_change.value) / 1e3;
        finding.watts = has_period && joules > 0 ? joules / span_s : NAN;
    }
    return finding;
}

finding_vec checkup_run(sensor_vec *sensors, const char *_Atomic *in_call)
{
    VEC(struct trial) trials = {0};
    VEC_EACH (sensor, sensors)
        for (enum channel channel = 0; channel < ENERGY_CHANNEL_COUNT; channel++)
            if (sensor->channels & CHANNEL_BIT(channel))
                VEC_PUSH(&trials, (struct trial){sensor, channel});
    for (size_t i = 0; trials.count && i < COUNT_OF(phases); i++)
        run_phase(trials.items, trials.count, &phases[i], in_call);
    finding_vec findings = {0};
    VEC_EACH (trial, &trials) {
        VEC_PUSH(&findings, conclude(trial));
        quantiles_free(&trial->call_us);
    }
    VEC_FREE(&trials);
    return findings;
}
