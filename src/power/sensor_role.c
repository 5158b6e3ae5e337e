/* The outermost sensors count. Each sensor's stated scope is first checked against its readings,
 * since firmware offers counters that stall, mirror each other or cover less than they claim. */
#include "power/sensor_role.h"

#include <math.h>
#include <stdio.h>

#define MAX_NESTING 4
#define MIRROR_SKEW_S 0.1 /* between the reads of two zones */
#define MIRROR_TOLERANCE 0.05
#define MAX_UPDATE_S 1.5
#define MIN_SHARE_OF_PARTS 0.95 /* meters disagree by a few percent */

struct sensor_set {
    const struct sensor_stats *begin, *end;
};

static const struct sensor_stats *find(struct sensor_set all, const char *id)
{
    for (const struct sensor_stats *sensor = all.begin; *id && sensor < all.end; sensor++)
        if (text_equal(sensor->info.id, id))
            return sensor;
    return NULL;
}

static bool includes(struct sensor_set all, const struct sensor_stats *outer,
                     const struct sensor_stats *inner)
{
    if (outer == inner)
        return false;
    if (sensor_has_scope(&outer->info, SCOPE_NODE))
        return !sensor_has_scope(&inner->info, SCOPE_NODE) || outer < inner;
    bool platform = sensor_has_scope(&outer->info, SCOPE_PLATFORM);
    for (int depth = 0; inner && depth < MAX_NESTING; depth++) {
        if (text_equal(inner->info.parent, outer->info.id) ||
            (platform && sensor_is_of_cpu(&inner->info)))
            return true;
        inner = find(all, inner->info.parent);
    }
    return false;
}

static double lifetime_watts(const struct energy_source *counter)
{
    return (counter->filter.last.value - counter->first.value) /
           ns_to_s(counter->filter.last.t_ns - counter->first.t_ns);
}

/* Two sensors show the same counter if they began at the same value and rose at the same rate. */
static bool is_mirror(struct sensor_set all, const struct sensor_stats *sensor)
{
    const struct sensor_stats *other = find(all, sensor->info.may_mirror);
    if (!other || other == sensor || !other->has_energy)
        return false;
    const struct energy_source *a = &sensor->sources[CHANNEL_ENERGY_MJ];
    const struct energy_source *b = &other->sources[CHANNEL_ENERGY_MJ];
    double watts = lifetime_watts(b), later_s = ns_to_s(a->first.t_ns - b->first.t_ns);
    return fabs(a->first.value - b->first.value - watts * later_s) <=
               watts * (MIRROR_SKEW_S + fabs(later_s)) &&
           fabs(lifetime_watts(a) / watts - 1) <= MIRROR_TOLERANCE;
}

/* A GPU's memory is unused if the GPU is, and a module is unused if all its GPUs are. */
static bool is_unused(struct sensor_set all, const struct sensor_stats *sensor)
{
    const struct sensor_stats *parent = find(all, sensor->info.parent);
    if (sensor->unused || (parent && parent->unused))
        return true;
    size_t gpus = 0, unused = 0;
    for (const struct sensor_stats *gpu = all.begin; gpu < all.end; gpu++)
        if (sensor_is_gpu(&gpu->info) && text_equal(gpu->info.parent, sensor->info.id)) {
            gpus++;
            unused += gpu->unused;
        }
    return gpus && unused == gpus && sensor_has_scope(&sensor->info, SCOPE_MODULE);
}

/* A platform and a module both include the CPU, but neither includes the other. */
static bool overlap_is_known(struct sensor_set all, const struct sensor_stats *sensor)
{
    if (sensor_has_scope(&sensor->info, SCOPE_PLATFORM))
        for (const struct sensor_stats *other = all.begin; other < all.end; other++)
            if (other->has_energy && sensor_has_scope(&other->info, SCOPE_MODULE))
                return false;
    return !sensor_has_scope(&sensor->info, SCOPE_OTHER);
}

static enum sensor_role initial_role(struct sensor_set all, const struct sensor_stats *sensor)
{
    if (!sensor->has_energy)
        return SENSOR_NO_READINGS;
    if (sensor->info.repeats || is_mirror(all, sensor))
        return SENSOR_DUPLICATE;
    if (is_unused(all, sensor))
        return SENSOR_UNUSED;
    return overlap_is_known(all, sensor) ? SENSOR_COUNTED : SENSOR_OVERLAP_UNKNOWN;
}

/* A counted sensor that includes `inner` and lies inside `bound`, which may be NULL. */
static const struct sensor_stats *counted_around(struct sensor_set all,
                                                 const struct sensor_stats *inner,
                                                 const struct sensor_stats *bound)
{
    for (const struct sensor_stats *outer = all.begin; outer < all.end; outer++)
        if (outer->role == SENSOR_COUNTED && includes(all, outer, inner) &&
            (!bound || includes(all, bound, outer)))
            return outer;
    return NULL;
}

static bool reads_below_parts(struct sensor_set all, const struct sensor_stats *outer)
{
    double contents_j = 0, behind_s = 0;
    for (const struct sensor_stats *inner = all.begin; inner < all.end; inner++)
        if (inner->role == SENSOR_COUNTED && includes(all, outer, inner) &&
            !counted_around(all, inner, outer)) {
            contents_j += sensor_stats_joules(inner);
            behind_s = fmax(behind_s, ns_to_s(inner->covered.until_ns - outer->covered.until_ns));
        }
    double unreported_j = behind_s <= MAX_UPDATE_S ? behind_s * sensor_stats_watts(outer) : 0;
    return sensor_stats_joules(outer) + unreported_j < MIN_SHARE_OF_PARTS * contents_j;
}

/* Meters that may overlap cannot be added, but the largest of them is a lower bound. */
static void count_one_if_none(struct sensor_stats *sensors, size_t count)
{
    struct sensor_stats *largest = NULL;
    for (struct sensor_stats *sensor = sensors; sensor < sensors + count; sensor++) {
        if (sensor->role == SENSOR_COUNTED)
            return;
        if (sensor->role == SENSOR_OVERLAP_UNKNOWN &&
            (!largest || sensor_stats_joules(sensor) > sensor_stats_joules(largest)))
            largest = sensor;
    }
    if (largest)
        largest->role = SENSOR_COUNTED;
}

static bool may_have_domain(const struct sensor_stats *sensor)
{
    return (sensor->role == SENSOR_COUNTED || sensor->role == SENSOR_CONTAINED) &&
           (sensor_is_gpu(&sensor->info) || sensor_is_of_cpu(&sensor->info));
}

/* Only the outermost GPUs, packages and memories have a domain, so that none overlap. */
static enum sensor_domain domain_of(struct sensor_set all, const struct sensor_stats *sensor)
{
    if (!may_have_domain(sensor))
        return DOMAIN_NONE;
    for (const struct sensor_stats *outer = all.begin; outer < all.end; outer++)
        if (may_have_domain(outer) && includes(all, outer, sensor))
            return DOMAIN_NONE;
    return sensor_is_gpu(&sensor->info) ? DOMAIN_DEVICE : DOMAIN_HOST;
}

void sensor_roles_assign(struct sensor_stats *sensors, size_t count)
{
    static const char *const inside_out[] = {SCOPE_MODULE, SCOPE_PLATFORM, SCOPE_NODE};
    if (!count)
        return;
    struct sensor_stats *end = sensors + count;
    struct sensor_set all = {sensors, end};
    for (struct sensor_stats *sensor = sensors; sensor < end; sensor++)
        sensor->role = initial_role(all, sensor);
    for (size_t i = 0; i < COUNT_OF(inside_out); i++)
        for (struct sensor_stats *sensor = sensors; sensor < end; sensor++)
            if (sensor->role == SENSOR_COUNTED && sensor_has_scope(&sensor->info, inside_out[i]) &&
                reads_below_parts(all, sensor))
                sensor->role = SENSOR_BELOW_PARTS;
    for (struct sensor_stats *sensor = sensors; sensor < end; sensor++)
        if (sensor->role == SENSOR_COUNTED && counted_around(all, sensor, NULL))
            sensor->role = SENSOR_CONTAINED;
    for (struct sensor_stats *sensor = sensors; sensor < end; sensor++)
        sensor->container = counted_around(all, sensor, NULL);
    count_one_if_none(sensors, count);
    for (struct sensor_stats *sensor = sensors; sensor < end; sensor++)
        sensor->domain = domain_of(all, sensor);
}

struct formatted sensor_role_text(const struct sensor_stats *sensor)
{
    static const char *const words[] = {
        [SENSOR_NO_READINGS] = "no readings",         [SENSOR_COUNTED] = "counted",
        [SENSOR_CONTAINED] = "overlaps another",      [SENSOR_DUPLICATE] = "repeats another",
        [SENSOR_UNUSED] = UNUSED_ROLE_TEXT,           [SENSOR_BELOW_PARTS] = "below its parts",
        [SENSOR_OVERLAP_UNKNOWN] = "overlap unknown",
    };
    struct formatted out;
    bool inside =
        sensor->container && (sensor->role == SENSOR_CONTAINED || sensor->role == SENSOR_UNUSED);
    if (inside)
        snprintf(out.text, sizeof out.text, "%sin %s",
                 sensor->role == SENSOR_UNUSED ? UNUSED_ROLE_TEXT ", " : "",
                 sensor->container->info.label);
    else
        snprintf(out.text, sizeof out.text, "%s", words[sensor->role]);
    return out;
}
