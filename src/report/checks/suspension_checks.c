/* The recording's clock stops while a machine sleeps, and the wall clock does not. */
#include <math.h>

#include "base/units.h"
#include "report/checks/checks.h"

#define MIN_SLEEP_S 2.0 /* smaller steps are taken for corrections of the wall clock */

static double wall_ahead_s(const struct clock_metadata *clock)
{
    return ns_to_s(clock->wall_ns) - ns_to_s(clock->t_ns);
}

/* All files of a host see the same sleep. Returns until when this one has been checked. */
static int64_t check_file(struct diagnostics *notes, const struct host_info *info,
                          const struct trace_file *file, int64_t checked_ns)
{
    const struct clock_metadata *before = NULL;
    const char *host = info->recording->hosts.count > 1 ? info->host->name : "the machine";
    VEC_EACH (meta, &file->metadata) {
        if (meta->kind != METADATA_CLOCK)
            continue;
        double slept_s = before ? wall_ahead_s(&meta->clock) - wall_ahead_s(before) : 0;
        if (slept_s >= MIN_SLEEP_S && meta->t_ns > checked_ns &&
            span_contains(info->selected, meta->t_ns))
            DIAGNOSE(
                notes, machine_suspended, host, format_seconds(slept_s).text,
                format_seconds(fmax(ns_to_s(meta->t_ns - host_origin_ns(info->host)), 0)).text);
        before = &meta->clock;
    }
    return before ? MAX(before->t_ns, checked_ns) : checked_ns;
}

void check_suspensions(struct diagnostics *notes, const struct host_info *info)
{
    int64_t checked_ns = TIME_MIN_NS;
    VEC_EACH (index, &info->host->files)
        checked_ns = check_file(notes, info, &info->recording->files.items[*index], checked_ns);
}
