#include "resolve/stream_recording.h"

#include <math.h>

#include "resolve/frameworks/triton_configs.h"
#include "resolve/resolver.h"
#include "resolve/sensor_survey.h"

/* The estimator fits 16 periods on each side of the range. */
#define MARGIN_PERIODS 17
#define MIN_MARGIN_NS (100 * NS_PER_MS)
#define CLOCK_MARGIN_NS (2 * NS_PER_S) /* the tracker of a clock that varies looks 1.5 s ahead */
/* The passes over steps number regions from the same checkpoint, whether or not they know the
 * sensors' periods. */
#define STEP_MARGIN_NS (2 * NS_PER_S)
#define MARK_SLACK_NS (20 * NS_PER_MS) /* by the device's clock, a launch can precede its mark */

static bool clock_varies(const struct sensor_stats *sensor)
{
    const double rounding = 1e-9;
    const struct level *mhz = &sensor->clock_mhz;
    return sensor->throttled.integral > 0 ||
           mhz->integral < (1 - rounding) * mhz->peak * mhz->seconds;
}

static int64_t fit_margin_ns(const struct host_info *info)
{
    int64_t margin_ns = MIN_MARGIN_NS;
    VEC_EACH (sensor, &info->sensors) {
        if (sensor->domain == DOMAIN_NONE)
            continue;
        margin_ns = MAX(margin_ns, s_to_ns(fmin(MARGIN_PERIODS * sensor->period_s, 1e8)));
        margin_ns = MAX(margin_ns, clock_varies(sensor) ? CLOCK_MARGIN_NS : 0);
    }
    return margin_ns;
}

static struct span widened(struct span span, int64_t margin_ns)
{
    return (struct span){MAX(span.from_ns - margin_ns, TIME_MIN_NS),
                         MIN(span.until_ns + margin_ns, TIME_MAX_NS)};
}

/* How much of the recording a sink needs for the time range. */
static struct seek plan_seek(const struct host_info *info, const struct region_tree *regions,
                             const struct event_sink *sink, bool reads_marks)
{
    const struct span all = {TIME_MIN_NS, TIME_MAX_NS};
    bool of_steps = sink->request || regions->steps;
    int64_t margin_ns = MAX(fit_margin_ns(info), of_steps ? STEP_MARGIN_NS : 0);
    struct span launches = sink->needs_history ? all : widened(info->selected, margin_ns);
    if (!reads_marks)
        return (struct seek){launches, TIME_MAX_NS};

    /* A request may have been served on another host, which no checkpoint of this one shows. */
    bool needs_all = sink->marks || (of_steps && info->recording->hosts.count > 1);
    struct span resolved = needs_all  ? all
                           : of_steps ? widened(info->selected, STEP_MARGIN_NS)
                                      : launches;
    struct seek seek =
        seek_plan(info->recording, info->host, (struct seek_goal){resolved, of_steps});
    /* An instance that begins in the range is given with its true end, and a listed one with its
     * last launch. */
    launches.until_ns = regions->listed ? TIME_MAX_NS : launches.until_ns;
    seek.launches = launches;
    seek.marks_until_ns = sink->region || sink->marks || regions->listed
                              ? TIME_MAX_NS
                              : MAX(seek.marks_until_ns, launches.until_ns) + MARK_SLACK_NS;
    return seek;
}

bool stream_host(struct host_info *info, struct region_tree *regions, struct progress progress,
                 const struct event_sink *sink)
{
    /* A sink that takes raw marks copies the recording, and needs no names of rows. */
    if (sink->launch && !sink->marks)
        triton_configs_survey(info);
    struct resolver *resolver = resolver_create(info, regions, progress, sink);
    struct walker input = resolver_input(resolver);
    struct seek seek = plan_seek(info, regions, sink, input.marks);
    input.seek = &seek;
    input.wanted = host_info_sample_span(info);
    resolver_limit_launches(resolver, seek.launches);
    if (sink->begin_host)
        sink->begin_host(sink->context, info, regions);
    bool finished = walk_host(info->recording, info->host, &input);
    if (sink->end_host)
        sink->end_host(sink->context);
    resolver_free(resolver);
    seek_free(&seek);
    return finished;
}

void stream_power(const struct host_info *info,
                  void (*on_power)(void *context, const struct power_event *event), void *context)
{
    struct region_tree no_regions = {0};
    /* The survey has met every sensor, so this pass adds nothing to the host_info. */
    stream_host((struct host_info *)info, &no_regions, (struct progress){0},
                &(struct event_sink){.power = on_power, .context = context});
    region_tree_free(&no_regions);
}

void stream_recording(struct recording *recording, struct time_range range,
                      struct progress progress, const struct event_sink *sink)
{
    struct region_tree regions = {0};
    bool going = true;
    for (size_t i = 0; going && i < recording->hosts.count; i++) {
        struct host_info info;
        host_info_build(&info, recording, &recording->hosts.items[i], range);
        if (sink->power)
            sensor_survey(&info, 0);

        going = stream_host(&info, &regions, progress, sink);
        host_info_free(&info);
    }
    region_tree_free(&regions);
}
