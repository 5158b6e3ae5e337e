/* Marks that no sound program makes, and more call paths than a tree takes, through the report. */
#include <math.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/scratch.h"
#include "base/stats/random.h"
#include "base/text.h"
#include "report/profile_build.h"
#include "report/registry.h"
#include "report/render.h"
#include "report/tree/bottom_up.h"
#include "report/view.h"
#include "resolve/name_tree.h"
#include "trace/writer.h"
#include "unit/unit.h"

#define RUN_NS (2 * NS_PER_S)
#define TRIALS 30

static char *folder;
static uint64_t random_state = 1;

static uint32_t below(uint64_t limit)
{
    return (uint32_t)(random_bits(&random_state) % limit);
}

static void add_sensor(struct writer *writer, struct sensor_info info, int64_t milliwatts)
{
    static struct sensor_info kept[4]; /* the writer holds on to their IDs */
    static size_t count;
    struct sensor_info *sensor = &kept[count++ % COUNT_OF(kept)];
    *sensor = info;
    writer_add_metadata(writer, &(struct metadata){METADATA_SENSOR, .sensor = {NS_PER_S, info}});
    for (int64_t t_ns = 0; t_ns <= RUN_NS; t_ns += 100 * NS_PER_MS)
        writer_add_sample(writer, sensor->id, CHANNEL_INSTANT_MW,
                          (struct sample){NS_PER_S + t_ns, milliwatts + below(20000)});
}

static struct writer *begin_recording(void)
{
    struct error error = {""};
    folder = scratch_create(&error);
    char *path = new_string("%s/a" FILE_SUFFIX, folder);
    struct writer *writer = writer_create(path, &error);
    free(path);
    const struct metadata metadata[] = {{METADATA_RECORDER, .recorder = {NS_PER_S, .host = "node"}},
                                        {METADATA_PROCESS, .process = {NS_PER_S, 0, 1, "app"}},
                                        {METADATA_DEVICE, .device = {NS_PER_S, .uuid = "gpu"}},
                                        {METADATA_CONTEXT, .context = {NS_PER_S, .open = true}},
                                        {METADATA_TRACING, .tracing = {NS_PER_S, .on = true}}};
    for (size_t i = 0; i < COUNT_OF(metadata); i++)
        writer_add_metadata(writer, &metadata[i]);
    add_sensor(writer, (struct sensor_info){"gpu", "gpu0", .scope = SCOPE_BOARD}, 200000);
    add_sensor(writer, (struct sensor_info){"p0", "package0", .scope = SCOPE_PACKAGE}, 80000);
    add_sensor(writer, (struct sensor_info){"p1", "package1", .scope = SCOPE_PACKAGE}, 60000);
    add_sensor(writer, (struct sensor_info){"d0", "dram0", .scope = SCOPE_DRAM}, 10000);
    return writer;
}

static struct recording *end_recording(struct writer *writer)
{
    struct error error = {""};
    writer_add_metadata(writer, &(struct metadata){METADATA_END, .end = {NS_PER_S + RUN_NS, 0}});
    assert_true(writer_close(writer, &error));
    return recording_open(folder, &error);
}

static void assert_adds_up(const struct profile *profile, const tree_row_vec *rows)
{
    double tops = 0, selves = 0;
    VEC_EACH (row, rows) {
        tops += row->depth || isnan(row->tally.joules) ? 0 : row->tally.joules;
        selves += isnan(row->self_joules) ? 0 : row->self_joules;
    }
    assert_float_equal(tops / profile->run.joules, 1, 1e-5);
    assert_float_equal(selves / profile->run.joules, 1, 1e-5);
}

static void check_trees(struct profile *profile)
{
    tree_row_vec *trees[] = {region_rows(profile), callpath_rows(profile)};
    FILE *nowhere = fopen("/dev/null", "w");
    for (size_t view = 0; view < view_count; view++)
        if (views[view]->build)
            render_text(nowhere, views[view], profile, (struct render_options){SIZE_MAX});
    fclose(nowhere);
    for (size_t i = 0; i < COUNT_OF(trees); i++) {
        if (!trees[i]->count)
            continue;
        assert_adds_up(profile, trees[i]);
        tree_invert(profile, trees[i]);
        assert_adds_up(profile, trees[i]);
        assert_true(trees[i]->count < 2 * TREE_MAX_NODES);
    }
}

static const char *some_text(struct intern *texts)
{
    static const char *const pieces[] = {
        "a",       "\n",    "\t", "=", "@",   "0+", "1+ff\n", "$",        "\xff",
        "=\t/x\n", "_Z1fv", "/",  "9", "-1+", "N3", "@1\tf",  "ffffffff", "autograd::engine::"};
    char text[256] = "", *end = text;
    for (uint32_t left = below(2) ? below(2) : below(12); left; left--)
        end = stpcpy(end, pieces[below(COUNT_OF(pieces))]);
    return intern_key(texts, intern_string(texts, text));
}

static void add_nonsense(struct writer *writer, struct intern *texts)
{
    int64_t t_ns = NS_PER_S + below(RUN_NS);
    uint8_t kind = below(3) ? MARK_BEGIN + below(2) : below(MARK_THREAD_END + 2);
    struct mark_site site = {some_text(texts),
                             below(20) == 0,
                             below(3),
                             {kind, below(2) ? below(2) : below(REGION_KIND_COUNT + 1), below(4)}};
    uint64_t value = below(20) ? below(4) : random_bits(&random_state) >> below(64);
    writer_add_mark(writer, &site, (struct mark){t_ns, value});
    if (below(4) == 0)
        writer_add_activity(writer, &(struct site){below(2) ? "a" : "b"},
                            &(struct activity){t_ns, t_ns + below(5 * NS_PER_MS), below(5)});
    if (below(100) == 0)
        writer_add_code(writer, t_ns, &(struct code_piece){below(2) * 0xa, 0, "\177ELF", below(5)});
    if (below(200) == 0)
        writer_flush(writer, &(struct error){""});
}

TEST(any_marks_give_trees_that_add_up)
{
    const struct analysis_options options[] = {
        {{0}}, {.range.since_ns = RUN_NS / 4, .range.until_ns = RUN_NS / 2}, {.each = "a"}};
    for (int trial = 0; trial < TRIALS; trial++) {
        struct intern texts = {0};
        struct writer *writer = begin_recording();
        for (uint32_t left = 100 + below(1500); left; left--)
            add_nonsense(writer, &texts);
        struct recording *recording = end_recording(writer);
        struct profile *profile = profile_load(recording, &options[trial % COUNT_OF(options)]);
        assert_true(region_rows(profile)->count ||
                    profile_table(profile, instance_view.tables[0]).row_count || trial % 3 == 2);
        check_trees(profile);
        profile_free(profile);
        recording_close(recording);
        scratch_remove(folder);
        intern_free(&texts);
    }
}

TEST(a_full_tree_keeps_the_longest_call_path)
{
    const int paths = 6000;
    struct writer *writer = begin_recording();
    string_vec texts = {0};
    for (int i = 0; i <= paths; i++) {
        char text[512], *end = text + sprintf(text, "@1\t%s\tf\n", i < paths ? "cold" : "hot");
        for (int depth = 0; depth < 24; depth++)
            end += sprintf(end, "@%u\t%c\tf\n", below(9), "ab"[depth % 2]);
        VEC_PUSH(&texts, copy_string(text));
        writer_add_mark(
            writer, &(struct mark_site){*VEC_LAST(&texts), .type = {MARK_SAMPLE}},
            (struct mark){NS_PER_S + (i + 1) * 200 * NS_PER_US, i < paths ? 100000 : 200000});
    }
    struct recording *recording = end_recording(writer);
    struct profile *profile =
        profile_load(recording, &(struct analysis_options){.range.since_ns = 1});
    size_t hot = 0, smaller = 0;
    VEC_EACH (row, callpath_rows(profile)) {
        hot += text_equal(row->tally.name, "hot");
        smaller += text_equal(row->tally.name, "(smaller paths)");
    }
    assert_true(hot == 1 && smaller > 0 && callpath_rows(profile)->count < TREE_MAX_NODES + paths);
    check_trees(profile);
    profile_free(profile);
    recording_close(recording);
    scratch_remove(folder);
    string_vec_free(&texts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_marks_give_trees_that_add_up),
        cmocka_unit_test(a_full_tree_keeps_the_longest_call_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
