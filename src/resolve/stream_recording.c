#include "resolve/stream_recording.h"

#include "resolve/frameworks/triton_configs.h"
#include "resolve/resolver.h"
#include "resolve/sensor_survey.h"

bool stream_host(struct host_info *info, struct region_tree *regions, struct progress progress,
                 const struct event_sink *sink)
{
    /* A sink that takes raw marks copies the recording, and needs no names of rows. */
    if (sink->launch && !sink->marks)
        triton_configs_survey(info);
    struct resolver *resolver = resolver_create(info, regions, progress, sink);
    struct walker input = resolver_input(resolver);
    if (sink->begin_host)
        sink->begin_host(sink->context, info, regions);
    bool finished = walk_host(info->recording, info->host, &input);
    if (sink->end_host)
        sink->end_host(sink->context);
    resolver_free(resolver);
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
