/* Host names do not identify a machine, since each container has its own. Nor do monotonic times,
 * which start again at each boot and differ between time namespaces. So two recordings share a
 * clock if their offsets to the wall clock agree, and a machine if they also share a name or a
 * GPU's UUID. */
#include "trace/jobs/joint_hosts.h"

#include "base/text.h"
#include "base/units.h"
#include "trace/running/covered.h"

/* NTP slews both clocks alike, so the offset changes only when the wall clock is set. */
#define MAX_OFFSET_ERROR_NS (20 * NS_PER_MS)
#define CLOCK_SEARCH_NS (60 * NS_PER_S) /* several of a recorder's clock records */
#define UUID_PREFIX "GPU-"              /* other IDs, such as PCI addresses, recur on each host */

/* One job's files on one host. */
struct member {
    uint32_t job, first_file; /* the job's, in the joint recording */
    const struct recording *recording;
    const struct trace_host *host;
    int64_t offset_ns; /* from its clock to the wall clock */
    VEC(const char *) sensor_ids;
    uint32_t leader; /* the first member of its group, or one on the way there */
};

typedef VEC(struct member) member_vec;

static member_vec list_members(const struct joint *joint)
{
    member_vec members = {0};
    uint32_t first_file = 0;
    for (uint32_t job = 0; job < joint->jobs.count; job++) {
        const struct recording *recording = joint->jobs.items[job].recording;
        VEC_EACH (host, &recording->hosts) {
            struct member member = {job, first_file, recording, host,
                                    .leader = (uint32_t)members.count};
            host_wall_offset(recording, host, &member.offset_ns);
            VEC_EACH (file, &host->files)
                VEC_EACH (meta, &recording->files.items[*file].metadata)
                    if (meta->kind == METADATA_SENSOR)
                        VEC_PUSH(&member.sensor_ids, meta->sensor.info.id);
            VEC_PUSH(&members, member);
        }
        first_file += (uint32_t)recording->files.count;
    }
    return members;
}

/* On its own clock. A job that runs has no end yet. */
static struct span span_of(const struct member *member)
{
    return (struct span){member->host->begin_ns,
                         member->host->running ? TIME_MAX_NS : member->host->end_ns};
}

static double wall_s(const struct member *member, int64_t t_ns)
{
    return ns_to_s(t_ns) + ns_to_s(member->offset_ns);
}

static bool overlap_by_wall_clock(const struct member *a, const struct member *b)
{
    return wall_s(a, a->host->begin_ns) < wall_s(b, b->host->end_ns) &&
           wall_s(b, b->host->begin_ns) < wall_s(a, a->host->end_ns);
}

static bool share_sensor(const struct member *a, const struct member *b, const char *prefix)
{
    VEC_EACH (id, &a->sensor_ids)
        for (size_t i = 0; text_starts_with(*id, prefix) && i < b->sensor_ids.count; i++)
            if (text_equal(*id, b->sensor_ids.items[i]))
                return true;
    return false;
}

static bool offsets_agree(double a_s, int64_t b_ns)
{
    return a_s <= ns_to_s(b_ns) + ns_to_s(MAX_OFFSET_ERROR_NS) &&
           a_s >= ns_to_s(b_ns) - ns_to_s(MAX_OFFSET_ERROR_NS);
}

/* The wall clock may have been set between the two starts. */
static bool share_clock(const struct member *earlier, const struct member *later)
{
    struct span near = {later->host->begin_ns - CLOCK_SEARCH_NS,
                        later->host->begin_ns + CLOCK_SEARCH_NS};
    VEC_EACH (file, &earlier->host->files)
        VEC_EACH (meta, &earlier->recording->files.items[*file].metadata)
            if (meta->kind == METADATA_CLOCK && span_contains(near, meta->t_ns) &&
                offsets_agree(ns_to_s(meta->clock.wall_ns) - ns_to_s(meta->t_ns), later->offset_ns))
                return true;
    return offsets_agree(ns_to_s(earlier->offset_ns), later->offset_ns);
}

static uint32_t leader_of(const member_vec *members, uint32_t index)
{
    while (members->items[index].leader != index)
        index = members->items[index].leader;
    return index;
}

static bool pair_up(struct joint *joint, member_vec *members, uint32_t first, uint32_t second,
                    struct error *error)
{
    const struct member *a = &members->items[first], *b = &members->items[second];
    bool same_name = text_equal(a->host->name, b->host->name);
    if (a->job == b->job || (!same_name && !share_sensor(a, b, UUID_PREFIX)))
        return true;
    if (a->host->begin_ns <= b->host->begin_ns ? !share_clock(a, b) : !share_clock(b, a)) {
        double apart_s = ns_to_s(a->offset_ns) - ns_to_s(b->offset_ns);
        return !overlap_by_wall_clock(a, b) || !share_sensor(a, b, "") ||
               error_set(error,
                         "%s and %s measured the same sensors at the same time, but their "
                         "monotonic clocks are %s apart, so their launches cannot be aligned; "
                         "record both in one time namespace, or report each alone",
                         joint->jobs.items[a->job].name, joint->jobs.items[b->job].name,
                         format_seconds(MAX(apart_s, -apart_s)).text);
    }
    if (!span_overlap_ns(span_of(a), span_of(b)))
        return true;
    joint->jobs.items[a->job].meets_others = joint->jobs.items[b->job].meets_others = true;
    uint32_t one = leader_of(members, first), other = leader_of(members, second);
    members->items[MAX(one, other)].leader = MIN(one, other);
    return true;
}

/* Returns each new host's offset to the wall clock, in a new array. */
static int64_t *add_hosts(struct recording *recording, const member_vec *members)
{
    struct joint *joint = recording->joint;
    uint32_t *host_of = new_array(members->count, sizeof *host_of);
    int64_t *offsets_ns = new_array(members->count, sizeof *offsets_ns);
    for (uint32_t i = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        host_of[i] =
            member->leader == i ? (uint32_t)recording->hosts.count : host_of[leader_of(members, i)];
        if (member->leader == i) {
            offsets_ns[host_of[i]] = member->offset_ns;
            VEC_PUSH(&recording->hosts,
                     (struct trace_host){member->host->name, .begin_ns = TIME_MAX_NS});
        }
        struct trace_host *host = &recording->hosts.items[host_of[i]];
        host->begin_ns = MIN(host->begin_ns, member->host->begin_ns);
        /* Where one job's pieces are gone, its energy would go to the others. */
        struct span kept = member->host->kept;
        host->kept.from_ns = MAX(host->kept.from_ns, kept.from_ns);
        if (kept.until_ns && (!host->kept.until_ns || kept.until_ns < host->kept.until_ns))
            host->kept.until_ns = kept.until_ns;
        VEC_EACH (own, &member->host->files) {
            uint32_t file = member->first_file + *own;
            VEC_PUSH(&host->files, file);
            host->end_ns = MAX(host->end_ns, recording->files.items[file].end_ns);
            joint->files.items[file].host = host_of[i];
        }
        VEC_EACH (chunk, &member->host->chunks) {
            VEC_PUSH(&host->chunks, *chunk);
            VEC_LAST(&host->chunks)->file += member->first_file;
        }
    }
    VEC_EACH (host, &recording->hosts) {
        VEC_SORT(&host->chunks, chunk_entry_compare);
        host_end_at_covered(recording, host);
    }
    free(host_of);
    return offsets_ns;
}

/* One job alone keeps its times, which count from each host's own start. */
static void place_hosts(struct recording *recording, const int64_t *offsets_ns)
{
    bool by_wall_clock = has_several_jobs(recording);
    struct trace_host *hosts = recording->hosts.items;
    int64_t first_ns = INT64_MAX, *duration_ns = &recording->joint->duration_ns;
    for (size_t i = 0; i < recording->hosts.count; i++)
        first_ns = MIN(first_ns, hosts[i].begin_ns + offsets_ns[i]);
    for (size_t i = 0; i < recording->hosts.count; i++) {
        hosts[i].late_ns =
            by_wall_clock ? MIN(hosts[i].begin_ns + offsets_ns[i] - first_ns, TIME_MAX_NS) : 0;
        *duration_ns = MAX(*duration_ns, hosts[i].late_ns + hosts[i].end_ns - hosts[i].begin_ns);
    }
    for (size_t i = 0; by_wall_clock && i < recording->hosts.count; i++)
        hosts[i].early_ns = *duration_ns - hosts[i].late_ns - (hosts[i].end_ns - hosts[i].begin_ns);
    if (!by_wall_clock)
        hosts_find_early_ends(recording);
}

bool joint_hosts_group(struct recording *recording, struct error *error)
{
    member_vec members = list_members(recording->joint);
    bool agree = true;
    for (uint32_t second = 0; agree && second < members.count; second++)
        for (uint32_t first = 0; agree && first < second; first++)
            agree = pair_up(recording->joint, &members, first, second, error);
    if (agree) {
        int64_t *offsets_ns = add_hosts(recording, &members);
        place_hosts(recording, offsets_ns);
        free(offsets_ns);
    }
    VEC_EACH (member, &members)
        VEC_FREE(&member->sensor_ids);
    VEC_FREE(&members);
    return agree;
}
