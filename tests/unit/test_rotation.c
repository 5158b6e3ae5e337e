/* Rotation loses no event and no joule. */
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "attribute/requests/request_analysis.h"
#include "base/os/scratch.h"
#include "base/stats/random.h"
#include "base/text.h"
#include "report/profile_build.h"
#include "report/registry.h"
#include "report/render.h"
#include "report/views/kernel.h"
#include "resolve/event_sequence.h"
#include "resolve/sensor_survey.h"
#include "resolve/stream_recording.h"
#include "simulation/server.h"
#include "trace/folder.h"
#include "trace/pieces/piece_name.h"
#include "unit/unit.h"

#define PERIOD_NS (7 * NS_PER_S)

static uint64_t random_state = 1;

static char *new_folder(void)
{
    return scratch_create(&(struct error){""});
}

static struct recording *open_path(const char *path)
{
    struct error error = {""};
    struct recording *recording = recording_open(path, &error);
    if (!recording)
        fail_msg("%s", error.message);
    require(recording);
    return recording;
}

/* A new string, or NULL if there is no such piece. */
static char *path_of_piece(const char *folder, uint32_t number)
{
    string_vec names = folder_list_pieces(folder, number);
    char *path = names.count ? new_string("%s/%s", folder, names.items[0]) : NULL;
    string_vec_free(&names);
    return path;
}

struct totals {
    double launches, in_regions, launch_s, region_calls, region_s, work, joules, seconds, events;
};

static void count_launch(void *context, const struct launch_event *launch)
{
    struct totals *totals = context;
    totals->launches += launch->in_range;
    totals->in_regions += launch->in_range && launch->origin.scope.region != TREE_ROOT;
    totals->launch_s += fmax(span_seconds(launch->clipped), 0);
}

static bool count_event(void *totals, const struct event *event)
{
    ((struct totals *)totals)->events += event->kind != EVENT_METADATA;
    return true;
}

static void add_recording(struct totals *totals, struct recording *recording,
                          struct time_range range)
{
    VEC_EACH (host, &recording->hosts) {
        struct region_tree regions = {0};
        struct host_info info;
        host_info_build(&info, recording, host, range);
        sensor_survey(&info, 0);
        stream_host(&info, &regions, (struct progress){0},
                    &(struct event_sink){.launch = count_launch, .context = totals});
        totals->joules += sensor_stats_joules(info.sensors.items);
        totals->seconds += span_seconds(info.range);
        VEC_EACH (node, &regions.tree.nodes) {
            totals->region_calls += (double)node->calls;
            totals->region_s += node->seconds;
        }
        VEC_EACH (work, &regions.work)
            totals->work += work->amount;
        assert_int_equal(regions.stray_ends, 0);
        VEC_EACH (file, &host->files) {
            sequence_walk(recording, host, *file,
                          &(struct sequence){info.selected.from_ns, info.selected.until_ns,
                                             .on_event = count_event, .context = totals});
            assert_int_equal(recording->files.items[*file].damaged_bytes, 0);
        }
        host_info_free(&info);
        region_tree_free(&regions);
    }
}

static void add_path(struct totals *totals, const char *path, struct time_range range)
{
    struct recording *recording = open_path(path);
    add_recording(totals, recording, range);
    recording_close(recording);
}

static struct totals totals_of(const char *path, struct time_range range)
{
    struct totals totals = {0};
    add_path(&totals, path, range);
    return totals;
}

static void assert_same_totals(struct totals a, struct totals b)
{
    assert_true(b.launches > 0);
    assert_near(a.launches, b.launches, 0);
    assert_near(a.in_regions, b.in_regions, 0);
    assert_near(a.region_calls, b.region_calls, 0);
    assert_near(a.work, b.work, 0);
    assert_near(a.events, b.events, 0);
    assert_near(a.launch_s, b.launch_s, 1e-9);
    assert_near(a.region_s, b.region_s, 1e-9);
    assert_near(a.seconds, b.seconds, 1e-9);
    assert_near(a.joules, b.joules, 1e-9);
}

static char *report_of(const char *path, struct time_range range)
{
    struct recording *recording = open_path(path);
    struct analysis_options options = {range};
    struct profile *profile = profile_build(recording, &options);
    const struct view *const shown[] = {&kernel_view, &region_view, &process_view, &tenant_view};
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    for (size_t i = 0; i < COUNT_OF(shown); i++) {
        if (shown[i]->prepare)
            shown[i]->prepare(profile, &(struct view_request){recording, range, .options = &options,
                                                              .error = &(struct error){""}});
        render_json(out, shown[i], profile, (struct render_options){SIZE_MAX});
    }
    fclose(out);
    profile_free(profile);
    recording_close(recording);
    return text;
}

TEST(all_pieces_report_as_one_file_does)
{
    struct server_config config = {.launches_per_s = 60, .readings_per_s = 10};
    char *plain = server_record(config, 25, true, NULL);
    config.rotation.period_ns = PERIOD_NS;
    config.is_async = true;
    char *rotated = server_record(config, 25, true, NULL), *last = path_of_piece(rotated, 4);
    assert_non_null(last);
    char *expected = report_of(plain, (struct time_range){0}),
         *found = report_of(rotated, (struct time_range){0});
    assert_string_equal(found, expected);
    free(expected);
    free(found);
    free(last);
    scratch_remove(plain);
    scratch_remove(rotated);
}

/* Each piece is moved to a folder of its own, so that it cannot lean on another. */
static struct totals sum_of_pieces(const char *folder, uint32_t *count)
{
    struct totals sum = {0};
    for (char *path; (path = path_of_piece(folder, *count + 1)); ++*count) {
        char *own = new_folder(), *moved = new_string("%s/renamed" FILE_SUFFIX, own);
        assert_int_equal(rename(path, moved), 0);
        add_path(&sum, own, (struct time_range){0});
        free(moved);
        free(path);
        scratch_remove(own);
    }
    return sum;
}

TEST(pieces_alone_add_up_to_the_whole)
{
    const int64_t periods_ns[] = {PERIOD_NS, NS_PER_S, 2500 * NS_PER_MS};
    for (size_t i = 0; i < COUNT_OF(periods_ns); i++) {
        struct server_config config = {i, .queue_s = 2 * (double)i};
        char *plain = server_record(config, 30, i != 1, NULL);
        config.rotation.period_ns = periods_ns[i];
        char *rotated = server_record(config, 30, i != 1, NULL);
        struct totals whole = totals_of(plain, (struct time_range){0});
        assert_same_totals(totals_of(rotated, (struct time_range){0}), whole);
        uint32_t count = 0;
        assert_same_totals(sum_of_pieces(rotated, &count), whole);
        assert_in_range(count, 26 * NS_PER_S / periods_ns[i], 30 * NS_PER_S / periods_ns[i] + 1);
        scratch_remove(plain);
        scratch_remove(rotated);
    }
}

TEST(kept_pieces_report_as_that_range_of_the_run)
{
    struct server_config config = {.launches_per_s = 60, .readings_per_s = 10};
    char *plain = server_record(config, 68, true, NULL);
    config.rotation = (struct rotation){PERIOD_NS, 2};
    char *rotated = server_record(config, 68, true, NULL);
    assert_null(path_of_piece(rotated, 8));
    assert_same_totals(totals_of(rotated, (struct time_range){0}),
                       totals_of(plain, (struct time_range){8 * PERIOD_NS}));

    /* Of the short-lived processes, only those of the last pieces are repeated. */
    struct recording *recording = open_path(rotated);
    size_t processes = 0;
    VEC_EACH (meta, &recording->files.items[0].metadata)
        processes += meta->kind == METADATA_PROCESS;
    assert_in_range(processes, 2, 4);
    recording_close(recording);

    char *all = report_of(rotated, (struct time_range){0}),
         *inside = report_of(rotated, (struct time_range){60 * NS_PER_S});
    assert_non_null(strstr(all, "from 56.0 s to 68.0 s: its earlier pieces were deleted"));
    assert_null(strstr(inside, "pieces_left_out"));
    assert_non_null(strstr(inside, "tenant1"));
    free(all);
    free(inside);
    scratch_remove(plain);
    scratch_remove(rotated);
}

static void check_request(void *early, const struct request *request)
{
    char tenant[16];
    snprintf(tenant, sizeof tenant, "tenant%ld",
             strtol(strchr(request->id, '-') + 1, NULL, 10) % 3);
    assert_string_equal(request->tenant, tenant);
    if (request->start_s < ns_to_s(6 * PERIOD_NS - 2 * PIECE_LEAD_IN_NS)) {
        assert_true(request->incomplete);
        ++*(int *)early;
    }
}

TEST(requests_that_began_in_deleted_pieces_keep_their_tenants)
{
    struct server_config config = {
        .launches_per_s = 60, .readings_per_s = 10, .request_s = 40, .rotation = {PERIOD_NS, 1}};
    char *folder = server_record(config, 48, true, NULL);
    struct recording *recording = open_path(folder);
    struct request_analysis *requests =
        request_analysis_make(recording, &(struct analysis_options){{0}}, NULL);
    require(requests);
    int early = 0;
    assert_true(request_analysis_each(requests, check_request, &early, &(struct error){""}));
    assert_true(early > 5);
    request_analysis_free(requests);
    recording_close(recording);
    scratch_remove(folder);
}

TEST(a_reader_outlives_the_pieces_that_it_opened)
{
    char *folder = new_folder();
    struct server *server = server_open((struct server_config){.rotation = {PERIOD_NS, 2}}, folder);
    server_run(server, 30);
    struct recording *recording = open_path(folder);
    assert_int_equal(recording_state(recording), RECORDING_RUNNING);
    struct totals before = {0}, after = {0};
    add_recording(&before, recording, (struct time_range){0});
    server_run(server, 30);
    assert_int_not_equal(access(recording->files.items[0].path, F_OK), 0);
    add_recording(&after, recording, (struct time_range){0});
    assert_same_totals(after, before);
    recording_close(recording);
    server_close(server, true);
    scratch_remove(folder);
}

TEST(looks_at_a_running_recording_cover_the_kept_pieces)
{
    char *folder = new_folder();
    struct server_config config = {.launches_per_s = 60,
                                   .readings_per_s = 10,
                                   .no_requests = true,
                                   .rotation = {PERIOD_NS, 2}};
    struct server *server = server_open(config, folder);
    for (int look = 0; look < 8; look++) {
        server_run(server, 5);
        struct recording *recording = open_path(folder);
        struct totals expected = {0};
        add_recording(&expected, recording, (struct time_range){0});
        struct profile *profile =
            profile_load(recording, &(struct analysis_options){.uses_live_cache = true});
        assert_near(profile->run.seconds, expected.seconds, 1e-9);
        assert_near(profile->run.joules, expected.joules, 1e-6);
        double calls = 0;
        VEC_EACH (row, kernel_rows(profile))
            calls += *row->tally.name == 'k' ? (double)row->tally.calls : 0;
        assert_near(calls, expected.launches, 0);
        profile_free(profile);
        recording_close(recording);
    }
    server_close(server, true);
    scratch_remove(folder);
}

TEST(a_follower_sees_each_event_once)
{
    for (size_t keep = 1; keep <= 2; keep++) {
        char *folder = new_folder(),
             *plain = server_record((struct server_config){0}, 27, true, NULL);
        struct server *server =
            server_open((struct server_config){.rotation = {PERIOD_NS, keep}}, folder);
        struct totals seen = {0};
        struct sequence sequence = {TIME_MIN_NS, TIME_MAX_NS, .on_event = count_event,
                                    .context = &seen};
        for (int look = 0; look <= 15; look++) {
            if (look < 15)
                server_run(server, 1.8);
            else
                server_close(server, true);
            struct recording *recording = open_path(folder);
            sequence_walk(recording, recording->hosts.items, 0, &sequence);
            recording_close(recording);
        }
        assert_near(seen.events, totals_of(plain, (struct time_range){0}).events, 0);
        scratch_remove(folder);
        scratch_remove(plain);
    }
}

TEST(the_ranks_of_a_job_rotate_in_one_folder)
{
    char *folders[2];
    for (int rotates = 0; rotates < 2; rotates++) {
        folders[rotates] = new_folder();
        /* The second rank starts when the first has several pieces. */
        for (int rank = 0; rank < 2; rank++) {
            struct server *server = server_open(
                (struct server_config){(uint64_t)rank, .rotation = {rotates * PERIOD_NS},
                                       .rank = rank, .ranks = 2},
                folders[rotates]);
            server_run(server, 20);
            server_close(server, true);
        }
    }
    struct totals whole = totals_of(folders[0], (struct time_range){0}), sum = {0};
    assert_near(whole.seconds, 40, 1e-9);
    assert_same_totals(totals_of(folders[1], (struct time_range){0}), whole);
    char *path;
    for (uint32_t number = 1; (path = path_of_piece(folders[1], number)); number++) {
        add_path(&sum, path, (struct time_range){0});
        free(path);
    }
    assert_same_totals(sum, whole);
    scratch_remove(folders[0]);
    scratch_remove(folders[1]);
}

TEST(a_missing_or_shortened_piece_is_told)
{
    char *folder = server_record(
        (struct server_config){.launches_per_s = 60, .readings_per_s = 10, .rotation = {PERIOD_NS}},
        33, true, NULL);
    char *second = path_of_piece(folder, 2), *fourth = path_of_piece(folder, 4);
    struct stat status;
    require(second && fourth && stat(fourth, &status) == 0);
    assert_int_equal(truncate(fourth, status.st_size - 2000), 0);
    assert_int_equal(unlink(second), 0);
    char *text = report_of(folder, (struct time_range){0});
    assert_non_null(strstr(text, "from 14.0 s to 33.0 s"));
    assert_non_null(strstr(text, "file_damaged"));
    free(text);

    assert_int_equal(truncate(fourth, 40), 0);
    struct error error = {""};
    assert_null(recording_open(folder, &error));
    assert_non_null(strstr(error.message, "000004.ergs is damaged at its start"));
    free(second);
    free(fourth);
    scratch_remove(folder);
}

/* The deadline only ends a test that hangs. */
static void wait_for_piece(const char *folder, uint32_t number)
{
    char *path;
    for (int64_t until_ns = clock_now_ns() + 120 * NS_PER_S;
         !(path = path_of_piece(folder, number));) {
        require(clock_now_ns() < until_ns);
        clock_sleep_ns(10 * NS_PER_MS);
    }
    free(path);
}

TEST(a_piece_that_cannot_be_created_yet_loses_nothing)
{
    char *plain = server_record((struct server_config){0}, 20, true, NULL), *folder = new_folder();
    struct server *server =
        server_open((struct server_config){.is_async = true, .rotation = {PERIOD_NS}}, folder);
    char *first = path_of_piece(folder, 1);
    require(first);
    char *second = piece_name(first, 2);
    assert_int_equal(mkdir(second, 0700), 0);
    server_run(server, 20);
    clock_sleep_ns(20 * NS_PER_MS); /* the writer is likely to have tried by then */
    assert_int_equal(rmdir(second), 0);
    wait_for_piece(folder, 3);
    server_close(server, true);
    assert_same_totals(totals_of(folder, (struct time_range){0}),
                       totals_of(plain, (struct time_range){0}));
    free(first);
    free(second);
    scratch_remove(plain);
    scratch_remove(folder);
}

TEST(pieces_follow_a_recording_that_was_moved_aside)
{
    char *parent = new_folder(), *folder = new_string("%s/run.erg", parent);
    struct server_config config = {.rotation = {PERIOD_NS}};
    struct server *earlier = server_open(config, folder);
    server_run(earlier, 12);
    struct recording *recording = open_path(folder);
    const char *name = trace_file_name(recording->files.items);
    char *moved = new_string("%s/run.%.*s.erg", parent, (int)folder_run_length(name), name);
    recording_close(recording);
    struct server *later = server_open(config, folder);
    server_run(earlier, 20);
    server_run(later, 5);
    server_close(earlier, true);
    server_close(later, true);
    assert_near(totals_of(moved, (struct time_range){0}).seconds, 32, 1e-9);
    assert_near(totals_of(folder, (struct time_range){0}).seconds, 5, 1e-9);
    free(moved);
    free(folder);
    scratch_remove(parent);
}

/* The recorder tells of each flush, and runs on until it is killed. It rotates at each flush, so
 * the kill often falls into a switch. Returns how many seconds it had certainly flushed. */
static double record_until_killed(struct server_config config, const char *folder, int flushes)
{
    int ends[2];
    require(pipe(ends) == 0);
    pid_t child = fork();
    if (child == 0) {
        struct server *server = server_open(config, folder);
        for (int i = 0; i < flushes + 40 && write(ends[1], "", 1) == 1; i++)
            server_run(server, 0.9);
        pause();
    }
    for (int i = 0; i <= flushes; i++)
        require(read(ends[0], &(char){0}, 1) == 1);
    clock_sleep_ns((int64_t)(random_bits(&random_state) % 500) * NS_PER_US);
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    close(ends[0]);
    close(ends[1]);
    return 0.9 * flushes;
}

TEST(a_killed_recorder_loses_nothing_that_it_flushed)
{
    struct server_config config = {.launches_per_s = 60, .readings_per_s = 10};
    char *plain = server_record(config, 60, true, NULL);
    for (int trial = 0; trial < 24; trial++) {
        char *folder = new_folder();
        config.rotation = (struct rotation){NS_PER_S, (size_t)trial % 3};
        double flushed_s = record_until_killed(config, folder, 8 + trial % 5);
        struct recording *recording = open_path(folder);
        const struct trace_host *host = recording->hosts.items;
        assert_int_equal(recording_state(recording), RECORDING_KILLED);
        assert_true(host->end_ns - host->begin_ns >= s_to_ns(flushed_s) - NS_PER_US);
        /* The last flush may be there in part, and the worker's marks come late. */
        struct time_range range = {host->kept.from_ns ? host->kept.from_ns - host->begin_ns : 0,
                                   host->end_ns - host->begin_ns - 1500 * NS_PER_MS};
        struct totals found = {0};
        add_recording(&found, recording, range);
        assert_same_totals(found, totals_of(plain, range));
        recording_close(recording);
        scratch_remove(folder);
    }
    scratch_remove(plain);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_pieces_report_as_one_file_does),
        cmocka_unit_test(pieces_alone_add_up_to_the_whole),
        cmocka_unit_test(kept_pieces_report_as_that_range_of_the_run),
        cmocka_unit_test(requests_that_began_in_deleted_pieces_keep_their_tenants),
        cmocka_unit_test(a_reader_outlives_the_pieces_that_it_opened),
        cmocka_unit_test(looks_at_a_running_recording_cover_the_kept_pieces),
        cmocka_unit_test(a_follower_sees_each_event_once),
        cmocka_unit_test(the_ranks_of_a_job_rotate_in_one_folder),
        cmocka_unit_test(a_missing_or_shortened_piece_is_told),
        cmocka_unit_test(a_piece_that_cannot_be_created_yet_loses_nothing),
        cmocka_unit_test(pieces_follow_a_recording_that_was_moved_aside),
        cmocka_unit_test(a_killed_recorder_loses_nothing_that_it_flushed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
