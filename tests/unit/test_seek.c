/* A time range gives the same report from a checkpoint as from the first mark. */
#include <stdio.h>

#include "base/os/scratch.h"
#include "base/stats/random.h"
#include "base/text.h"
#include "report/profile_build.h"
#include "report/registry.h"
#include "report/render.h"
#include "resolve/stream_recording.h"
#include "simulation/server.h"
#include "trace/checkpoints/seek.h"
#include "trace/writer.h"
#include "unit/unit.h"

static uint64_t random_state = 1;

static uint32_t below(uint64_t limit)
{
    return (uint32_t)(random_bits(&random_state) % limit);
}

static struct recording *open_recording(const char *folder, bool with_checkpoints)
{
    struct recording *recording = recording_open(folder, &(struct error){""});
    require(recording);
    struct trace_host *host = recording->hosts.items;
    size_t kept = 0;
    VEC_EACH (chunk, &host->chunks)
        if (with_checkpoints || chunk->header.type <= CHUNK_CALLS)
            host->chunks.items[kept++] = *chunk;
    assert_true(with_checkpoints || kept + 5 < host->chunks.count);
    host->chunks.count = kept;
    return recording;
}

static char *report_of(const char *folder, bool with_checkpoints, struct analysis_options options)
{
    struct recording *recording = open_recording(folder, with_checkpoints);
    struct profile *profile = profile_build(recording, &options);
    const struct view *const shown[] = {&kernel_view,  &region_view, &module_view,
                                        &request_view, &tenant_view, &instance_view};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        if ((shown[i] == &instance_view) != (options.each != NULL))
            continue;
        if (shown[i]->prepare)
            shown[i]->prepare(profile,
                              &(struct view_request){recording, options.range, .options = &options,
                                                     .error = &(struct error){""}});
        render_json(out, shown[i], profile, (struct render_options){SIZE_MAX});
    }
    fclose(out);
    profile_free(profile);
    recording_close(recording);
    return text;
}

static void assert_same_text(const char *a, const char *b)
{
    size_t same = 0;
    while (a[same] && a[same] == b[same])
        same++;
    size_t from = same - MIN(same, 300);
    if (a[same] || b[same])
        fail_msg("%.400s\ndiffers from\n%.400s", a + from, b + from);
}

TEST(a_range_is_reported_as_by_a_full_replay)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        char *folder = server_record((struct server_config){seed, .launches_per_s = 100,
                                                            .queue_s = seed % 2 ? 3.5 : 0,
                                                            .request_s = seed == 2 ? 12 : 0},
                                     40, true, NULL);
        int64_t since_ns = 12 * NS_PER_S + below(20000) * NS_PER_MS;
        struct analysis_options options = {{since_ns, since_ns + 2 * NS_PER_S},
                                           .each = seed == 3 ? "step" : NULL};
        char *sought = report_of(folder, true, options),
             *replayed = report_of(folder, false, options);
        assert_same_text(sought, replayed);
        assert_true(options.each || strstr(sought, "tenant1"));
        assert_null(strstr(sought, "regions_unended"));
        free(sought);
        free(replayed);
        scratch_remove(folder);
    }
}

struct sum {
    double launches, calls, seconds, work;
};

/* Sums by the path of a region. */
struct sums {
    /* A call counts where its region ends up, which a range does not read on to see. */
    bool counts_calls_by_name;
    const struct region_tree *regions;
    struct intern paths;
    VEC(struct sum) all;
};

static struct sum *sum_at(struct sums *sums, char *path)
{
    uint32_t index = intern_string(&sums->paths, path);
    free(path);
    VEC_EXTEND(&sums->all, (size_t)index + 1);
    return &sums->all.items[index];
}

static struct sum *sum_of(struct sums *sums, uint32_t region)
{
    return sum_at(sums, region_tree_path(sums->regions, region));
}

static void count_launch(void *sums, const struct launch_event *launch)
{
    if (launch->in_range)
        sum_of(sums, launch->origin.scope.region)->launches++;
}

static void add_range(struct sums *sums, struct recording *recording, struct time_range range)
{
    struct region_tree regions = {0};
    struct host_info info;
    host_info_build(&info, recording, recording->hosts.items, range);
    sums->regions = &regions;
    stream_host(&info, &regions, (struct progress){0},
                &(struct event_sink){.launch = count_launch, .context = sums});
    for (uint32_t i = 1; i < regions.tree.nodes.count; i++) {
        sum_at(sums, sums->counts_calls_by_name ? copy_string(region_tree_name(&regions, i))
                                                : region_tree_path(&regions, i))
            ->calls += (double)regions.tree.nodes.items[i].calls;
        sum_of(sums, i)->seconds += regions.tree.nodes.items[i].seconds;
    }
    VEC_EACH (work, &regions.work)
        sum_of(sums, work->region)->work += work->amount;
    assert_true(!range.until_ns || (!regions.unended && !regions.stray_ends));
    sums->regions = NULL;
    host_info_free(&info);
    region_tree_free(&regions);
}

/* Returns the number of launches. */
static double assert_ranges_add_up(const char *folder, int64_t length_ns, int64_t until_ns,
                                   bool is_tangled)
{
    struct recording *recording = open_recording(folder, true);
    struct sums whole = {is_tangled}, parts = {is_tangled};
    add_range(&whole, recording, (struct time_range){0});
    for (int64_t since_ns = 0; since_ns < until_ns; since_ns += length_ns)
        add_range(&parts, recording,
                  (struct time_range){since_ns,
                                      since_ns + length_ns < until_ns ? since_ns + length_ns : 0});
    double launches = 0;
    for (uint32_t i = 0; i < whole.all.count; i++) {
        const char *path = intern_key(&whole.paths, i);
        uint32_t index = intern_find_string(&parts.paths, path);
        struct sum all = whole.all.items[i],
                   added = index == INTERN_ABSENT ? (struct sum){0} : parts.all.items[index];
        if (all.launches != added.launches || all.calls != added.calls || all.work != added.work ||
            fabs(all.seconds - added.seconds) > 1e-8)
            fail_msg("%s has %g launches, %g calls and %g s, but the ranges have %g, %g and %g s",
                     path, all.launches, all.calls, all.seconds, added.launches, added.calls,
                     added.seconds);
        launches += added.launches;
    }
    VEC_FREE(&whole.all);
    VEC_FREE(&parts.all);
    intern_free(&whole.paths);
    intern_free(&parts.paths);
    recording_close(recording);
    return launches;
}

TEST(adjacent_ranges_of_a_server_add_up)
{
    for (uint64_t seed = 0; seed < 2; seed++) {
        struct server_truth truth;
        char *folder = server_record((struct server_config){seed, .queue_s = 3.5 * (double)seed},
                                     45, true, &truth);
        /* Some marks lie exactly on an edge. */
        assert_true(assert_ranges_add_up(folder, 2 * NS_PER_S + 2 * NS_PER_US, 45 * NS_PER_S,
                                         false) == (double)truth.launches);
        scratch_remove(folder);
    }
}

#define THREADS 3
#define MARK_STEP_NS (20 * NS_PER_MS)
#define RANDOM_MARKS 1000

struct program {
    struct writer *writer;
    uint32_t pushed[THREADS][2]; /* on each of two stacks */
    VEC(uint64_t) ranges;
    uint64_t ids;
};

/* Regions of two interfaces that need not nest, and ranges that end on any thread. */
static void add_random_mark(struct program *program, int64_t t_ns)
{
    static const char *const names[] = {"a", "b", "c"};
    uint32_t thread = below(THREADS), stack = below(2), *pushed = &program->pushed[thread][stack];
    struct mark_site site = {names[below(3)], 0, 1 + thread, {MARK_BEGIN}};
    struct mark mark = {t_ns, stack};
    uint32_t choice = below(12);
    if (choice < 2 && *pushed < 3) {
        ++*pushed;
    } else if (choice < 5 && *pushed) {
        site.type.kind = MARK_END;
        --*pushed;
    } else if (choice == 5 && program->ranges.count < 3) {
        site.type.region = REGION_RANGE;
        VEC_PUSH(&program->ranges, mark.value = ++program->ids);
    } else if (choice == 6 && program->ranges.count) {
        site.type = (struct mark_type){MARK_END, REGION_RANGE};
        uint64_t *range = &program->ranges.items[below(program->ranges.count)];
        mark.value = *range;
        *range = program->ranges.items[--program->ranges.count];
    } else {
        site = (struct mark_site){"", 0, 1 + thread, {MARK_LAUNCH}};
        mark.value = ++program->ids;
        int64_t start_ns = t_ns + below(2000) * NS_PER_MS;
        writer_add_activity(program->writer, &(struct site){"k"},
                            &(struct activity){start_ns, start_ns + NS_PER_MS, mark.value});
    }
    writer_add_mark(program->writer, &site, mark);
}

TEST(adjacent_ranges_of_tangled_regions_add_up)
{
    const int64_t run_ns = RANDOM_MARKS * MARK_STEP_NS + 2 * NS_PER_S;
    for (int trial = 0; trial < 20; trial++) {
        char *folder = scratch_create(&(struct error){""});
        char *path = new_string("%s/a" FILE_SUFFIX, folder);
        struct program program = {writer_create(path, &(struct error){""})};
        const struct metadata facts[] = {{METADATA_RECORDER, .recorder = {NS_PER_S, "node"}},
                                         {METADATA_PROCESS, .process = {NS_PER_S, 0, 1, "app"}}};
        for (size_t i = 0; i < COUNT_OF(facts); i++)
            writer_add_metadata(program.writer, &facts[i]);
        for (int i = 0; i < RANDOM_MARKS; i++) {
            add_random_mark(&program, NS_PER_S + i * MARK_STEP_NS);
            if (below(30) == 0)
                writer_flush(program.writer, &(struct error){""});
        }
        writer_add_metadata(program.writer,
                            &(struct metadata){METADATA_END, .end = {NS_PER_S + run_ns}});
        assert_true(writer_close(program.writer, &(struct error){""}));
        assert_true(assert_ranges_add_up(folder, NS_PER_S, run_ns, true) > 100);
        VEC_FREE(&program.ranges);
        free(path);
        scratch_remove(folder);
    }
}

/* The marks that a range reads, which is what its time goes into. */
static size_t count_chunks_read(struct recording *recording, int64_t since_s)
{
    struct trace_host *host = recording->hosts.items;
    int64_t from_ns = host->begin_ns + since_s * NS_PER_S;
    struct seek seek =
        seek_plan(recording, host, (struct seek_goal){{from_ns, from_ns + 2 * NS_PER_S}});
    size_t count = 0;
    VEC_EACH (chunk, &host->chunks)
        count += chunk->header.type == CHUNK_MARKS && !seek_skips(&seek, chunk);
    seek_free(&seek);
    return count;
}

TEST(a_range_reads_few_chunks_wherever_it_lies)
{
    char *folder = server_record((struct server_config){0}, 100, true, NULL);
    struct recording *recording = open_recording(folder, true);
    for (int64_t since_s = 1; since_s < 98; since_s += 7)
        assert_in_range(count_chunks_read(recording, since_s), 3, 5);
    recording_close(recording);
    scratch_remove(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_range_is_reported_as_by_a_full_replay),
        cmocka_unit_test(adjacent_ranges_of_a_server_add_up),
        cmocka_unit_test(adjacent_ranges_of_tangled_regions_add_up),
        cmocka_unit_test(a_range_reads_few_chunks_wherever_it_lies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
