/* feed_recording SOURCE.erg TARGET.erg: writes a recording of one recorder again, as a running
 * recorder would, but at the pace of its input. Past the source's end, it repeats the events.
 *
 * Each line of input gets a line of output:
 *   SECONDS      writes the events up to that time, in flushes of a second
 *   hold         keeps back the launches from now on, without saying so
 *   release      writes them
 *   stall        says from now on that launches may still be due, until `release`
 *   fit          does a round of the live fit, and prints its CPU seconds. If METRICS_FILE is
 *                set, the counters of --prometheus are written there
 * At the end of the input, the recording ends. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "live/follower.h"
#include "trace/chunk_walk.h"
#include "trace/folder.h"
#include "trace/writer.h"

struct event {
    int64_t t_ns; /* when a recorder would get it */
    size_t order;
    enum chunk_type type;
    uint32_t site; /* or channel */
    union {
        struct activity activity;
        struct mark mark;
        struct {
            const char *sensor_id;
            int64_t value;
        };
        const struct metadata *meta;
    };
};

static VEC(struct event) events, held;
static struct intern names, sites, mark_sites;

static const char *kept(const char *name)
{
    return intern_key(&names, intern_string(&names, name));
}

/* A counter could not be repeated. */
static void on_samples(void *context, const char *sensor_id, enum channel channel,
                       const struct sample *samples, size_t count)
{
    for (size_t i = 0; channel != CHANNEL_ENERGY_MJ && i < count; i++)
        VEC_PUSH(&events, (struct event){samples[i].t_ns, events.count, CHUNK_SAMPLES, channel,
                                         .sensor_id = kept(sensor_id), .value = samples[i].value});
}

static void on_activities(void *context, uint32_t file, const struct activity_batch *batch)
{
    VEC_EACH (item, &batch->activities) {
        struct site site = batch->sites.items[item->site];
        site.name = kept(site.name);
        VEC_PUSH(&events, (struct event){item->activity.start_ns, events.count, CHUNK_ACTIVITIES,
                                         intern_bytes(&sites, &site, sizeof site),
                                         .activity = item->activity});
    }
}

static void on_marks(void *context, uint32_t file, const struct mark_batch *batch)
{
    VEC_EACH (item, &batch->marks) {
        struct mark_site site = batch->sites.items[item->site];
        site.name = kept(site.name);
        VEC_PUSH(&events,
                 (struct event){item->mark.t_ns, events.count, CHUNK_MARKS,
                                intern_bytes(&mark_sites, &site, sizeof site), .mark = item->mark});
    }
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->t_ns != b->t_ns ? COMPARE(a->t_ns, b->t_ns) : COMPARE(a->order, b->order);
}

static void load(struct recording *source)
{
    struct trace_host *host = source->hosts.items;
    walk_host(source, host, &(struct walker){on_samples, on_activities, .marks = on_marks});
    VEC_EACH (file, &host->files) {
        int64_t t_ns = 0; /* facts keep their order */
        VEC_EACH (meta, &source->files.items[*file].metadata) {
            t_ns = MAX(t_ns, meta->t_ns);
            if (meta->kind != METADATA_END && meta->kind != METADATA_EXIT &&
                (meta->kind != METADATA_CONTEXT || meta->context.open))
                VEC_PUSH(&events, (struct event){t_ns, events.count, CHUNK_METADATA, .meta = meta});
        }
    }
    VEC_SORT(&events, compare_events);
    while (VEC_LAST(&events)->t_ns > host->end_ns)
        events.count--;
}

static void write_event(struct writer *writer, struct event event, int64_t shift_ns)
{
    if (event.type == CHUNK_METADATA && !shift_ns) {
        writer_add_metadata(writer, event.meta);
    } else if (event.type == CHUNK_SAMPLES) {
        writer_add_sample(writer, event.sensor_id, event.site,
                          (struct sample){event.t_ns + shift_ns, event.value});
    } else if (event.type == CHUNK_ACTIVITIES) {
        event.activity.start_ns += shift_ns;
        event.activity.end_ns += shift_ns;
        writer_add_activity(writer, intern_key(&sites, event.site), &event.activity);
    } else if (event.type == CHUNK_MARKS) {
        event.mark.t_ns += shift_ns;
        writer_add_mark(writer, intern_key(&mark_sites, event.site), event.mark);
    }
}

static struct {
    struct writer *writer;
    int64_t length_ns, now_ns, shift_ns;
    size_t next;
    bool holds;
    int64_t stalled_ns; /* or 0 */
} feed;

static void write_until(int64_t until_ns)
{
    while (feed.now_ns < until_ns) {
        feed.now_ns = MIN(feed.now_ns + NS_PER_S, until_ns);
        while (events.items[feed.next].t_ns + feed.shift_ns <= feed.now_ns) {
            struct event event = events.items[feed.next++];
            if (feed.holds && event.type == CHUNK_ACTIVITIES)
                VEC_PUSH(&held, event);
            else
                write_event(feed.writer, event, feed.shift_ns);
            if (feed.next == events.count) {
                feed.next = 0;
                feed.shift_ns += feed.length_ns;
            }
        }
        writer_add_heartbeat(feed.writer, feed.now_ns,
                             feed.stalled_ns ? feed.stalled_ns : feed.now_ns);
    }
}

static double fit_seconds(struct follower *follower)
{
    int64_t began_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    follower_update(follower);
    FILE *file = follower->counters ? fopen(getenv("METRICS_FILE"), "we") : NULL;
    if (file) {
        run_counters_print(follower->counters, file);
        fclose(file);
    }
    return ns_to_s(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - began_ns);
}

int main(int argc, char **argv)
{
    struct error error = {""};
    struct folder_claim claim = {0};
    struct recording *source = argc == 3 ? recording_open(argv[1], &error) : NULL;
    struct job_identity identity = {.host = "feed", .rank = RANK_NONE};
    if (!source || !folder_claim(argv[2], &identity, &claim, &error) ||
        !(feed.writer = writer_create(claim.path, &error))) {
        fprintf(stderr, "feed_recording SOURCE.erg TARGET.erg: %s\n", error.message);
        return 2;
    }
    struct follower follower = {argv[2], getpid(),
                                getenv("METRICS_FILE") ? run_counters_create() : NULL,
                                PTHREAD_MUTEX_INITIALIZER};
    load(source);
    const struct trace_host *host = source->hosts.items;
    feed.now_ns = host->begin_ns;
    feed.length_ns = MAX(host->end_ns - events.items[0].t_ns, NS_PER_S) + NS_PER_MS;
    for (char line[64]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (text_equal(line, "stall\n") || text_equal(line, "release\n"))
            feed.stalled_ns = *line == 's' ? feed.now_ns : 0;
        feed.holds = text_equal(line, "hold\n") || (feed.holds && !text_equal(line, "release\n"));
        for (size_t i = 0; !feed.holds && i < held.count; i++)
            write_event(feed.writer, held.items[i], feed.shift_ns);
        held.count = feed.holds ? held.count : 0;
        write_until(host->begin_ns + s_to_ns(strtod(line, NULL)));
        writer_flush(feed.writer, &error);
        printf("%f\n", text_equal(line, "fit\n") ? fit_seconds(&follower) : 0);
    }
    writer_add_metadata(feed.writer, &(struct metadata){METADATA_END, .end = {feed.now_ns}});
    if (follower.counters)
        run_counters_free(follower.counters);
    folder_claim_free(&claim);
    bool written = writer_close(feed.writer, &error);
    recording_close(source);
    return !written;
}
