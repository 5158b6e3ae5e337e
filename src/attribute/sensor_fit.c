#include "attribute/sensor_fit.h"

#include <math.h>

#include "report/calibrated.h"
#include "report/rows.h"

static void pass_on_fitted(void *context, int64_t t_ns, double measured_w, double fitted_w)
{
    const struct feed *feed = context;
    const struct profile_options *options = feed->analysis->options;
    options->on_fitted(options->context, feed->name,
                       ns_to_s(t_ns - feed->host->info.host->begin_ns), measured_w, fitted_w);
}

static void pass_on_idle(void *context, const struct idle_piece *piece)
{
    struct feed *feed = context;
    waiting_take(&feed->waiting, piece);
    if (feed->untraced.of_untraced)
        waiting_take(&feed->untraced, piece);
}

/* One that never rose above its first power, and had no context that was seen, was left alone. */
static bool was_used(const struct host_info *info, uint32_t index)
{
    const struct sensor_stats *sensor = &info->sensors.items[index];
    const double least_rise = 1.2;
    return info->imported || host_info_uses(info, index) ||
           sensor->p99_w > least_rise * sensor->sources[sensor->best].opening_w;
}

static bool is_long_untraced(const struct feed *feed)
{
    struct span covered = feed->sensor->covered;
    double seconds = 0;
    VEC_EACH (change, &feed->states) {
        int64_t until_ns = change == VEC_LAST(&feed->states) ? TIME_MAX_NS : change[1].t_ns;
        if (change->state == STATE_UNTRACED)
            seconds += fmax(
                0, ns_to_s(MIN(until_ns, covered.until_ns) - MAX(change->t_ns, covered.from_ns)));
    }
    return seconds > SHOWN_PERIODS * feed->sensor->period_s;
}

void feed_open(struct feed *feed, const struct analysis *analysis, const struct host_analysis *host,
               uint32_t index)
{
    const struct sensor_stats *sensor = &host->info.sensors.items[index];
    *feed = (struct feed){analysis, host, sensor, host->domains.items[index],
                          analysis_name_sensor(analysis, host, sensor)};
    if (feed->domain == DOMAIN_NONE)
        return;
    feed->waiting.from_ns = sensor->covered.from_ns;
    feed->waiting.until_ns = sensor->covered.until_ns;
    if (feed->domain == DOMAIN_DEVICE)
        feed->states = states_of(&host->info, index);
    else
        VEC_PUSH(&feed->states, (struct state_change){TIME_MIN_NS, STATE_UNKNOWN});
    if (is_long_untraced(feed) && was_used(&host->info, index))
        feed->untraced = (struct waiting){sensor->covered.from_ns, sensor->covered.until_ns, true};
    const double headroom = 1.3, shortest_period_s = 1e-4;
    feed->estimator = estimator_create(&(struct estimator_config){
        .reading_kind = reading_kind_of(sensor->best),
        .period_s = MAX(sensor->period_s, shortest_period_s),
        .limit_w = sensor->info.limit_w > 0
                       ? sensor->info.limit_w
                       : MAX(headroom * sensor->sources[sensor->best].peak_w, 1),
        .begin_ns = sensor->covered.from_ns,
        .end_ns = sensor->covered.until_ns,
        .states = feed->states.items,
        .state_count = feed->states.count,
        .ledger = analysis->ledger,
        .expected = calibrated_response(analysis, host, sensor),
        .on_fitted = analysis->options->on_fitted ? pass_on_fitted : NULL,
        .on_idle = host_has_marks(host->info.host) ? pass_on_idle : NULL,
        .context = feed,
    });
}

void feed_samples(struct feed *feed, enum channel channel, const struct sample *samples,
                  size_t count)
{
    for (size_t i = 0; feed->estimator && i < count; i++) {
        struct reading reading = {samples[i].t_ns, (double)samples[i].value};
        if (channel == CHANNEL_SM_MHZ)
            estimator_add_condition(feed->estimator, CONDITION_CLOCK_MHZ, reading);
        else if (channel == CHANNEL_TEMP_C)
            estimator_add_condition(feed->estimator, CONDITION_TEMPERATURE_C, reading);
        else if (channel == feed->sensor->best &&
                 sample_filter_apply(&feed->filter, &feed->sensor->info, channel, samples[i],
                                     &reading))
            estimator_add_reading(feed->estimator, reading);
    }
}

static uint64_t volume(const uint32_t *extent)
{
    return (uint64_t)extent[0] * extent[1] * extent[2];
}

uint32_t feed_shape(struct feed *feed, uint32_t kernel, uint32_t process,
                    const struct launch_config *config)
{
    uint64_t key[] = {kernel, process, volume(config->grid), volume(config->block)};
    size_t known = intern_count(&feed->shapes);
    uint32_t shape = intern_bytes(&feed->shapes, key, sizeof key);
    /* On a CPU, and in the slices of a GPU, processes really run side by side. */
    bool take_turns = feed->domain == DOMAIN_DEVICE && !feed->sensor->info.partitioned;
    if (shape == known)
        estimator_add_shape(feed->estimator,
                            &(struct shape){kernel, key[2] * key[3],
                                            feed->analysis->kernels.items[kernel].role,
                                            take_turns ? process : 0});
    return shape;
}

struct device_fit feed_finish(struct feed *feed, struct accounts *accounts)
{
    struct device_fit fit = estimator_finish(feed->estimator);
    waiting_finish(&feed->waiting, &fit);
    waiting_finish(&feed->untraced, &fit);
    for (size_t i = 0; i < feed->untraced.accounts.count; i++) {
        accounts->all.items[i].untraced_j += feed->untraced.accounts.items[i].joules;
        accounts->all.items[i].untraced_s += feed->untraced.accounts.items[i].seconds;
    }
    for (size_t i = 0; i < feed->waiting.accounts.count; i++) {
        struct amount amount = feed->waiting.accounts.items[i];
        struct account *account = &accounts->all.items[i];
        if (feed->domain == DOMAIN_HOST) {
            account->host_j += amount.joules;
        } else {
            account->waiting_j += amount.joules;
            account->waiting_s += amount.seconds;
        }
    }
    return fit;
}

void feed_close(struct feed *feed)
{
    if (feed->estimator)
        estimator_free(feed->estimator);
    free(feed->name);
    VEC_FREE(&feed->states);
    intern_free(&feed->shapes);
    waiting_free(&feed->waiting);
    waiting_free(&feed->untraced);
}
