#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/os/scratch.h"
#include "base/stats/random.h"
#include "report/profile_build.h"
#include "report/views/kernel.h"
#include "trace/chunk_walk.h"
#include "trace/writer.h"
#include "unit/unit.h"

#define FLUSHES 4
#define PER_FLUSH 40
#define TOTAL (FLUSHES * PER_FLUSH)

static char *folder, *path;
static uint8_t original[32768];
static size_t original_size;
static struct site sites[TOTAL];
static struct activity activities[TOTAL];
static struct mark_site mark_sites[TOTAL];
static struct mark marks[TOTAL];

struct seen {
    size_t activities, samples, marks;
    int64_t watermark_ns;
    bool ended, damaged;
};

static void write_events(struct writer *writer, size_t i, uint64_t *random)
{
    static const char *const names[] = {"alpha", "", "\xff\n\"odd\""};
    int64_t start_ns = NS_PER_S + (int64_t)(i * 5000000 + random_bits(random) % 300000000);
    sites[i] =
        (struct site){names[i % 3],
                      0,
                      {.kind = i % 4, .thread = 77, .stream = i % 2, .grid = {UINT32_MAX, 2, 3}}};
    activities[i] =
        (struct activity){start_ns, i % 9 ? start_ns + (int64_t)(random_bits(random) % 100000) : 0,
                          i, i % 5 ? 0 : random_bits(random)};
    writer_add_activity(writer, &sites[i], &activities[i]);
    mark_sites[i] = (struct mark_site){names[i % 3], 0, i % 2, {i % 8, i % 7, i % 3}};
    marks[i] = (struct mark){start_ns, (i % 5 ? 0 : random_bits(random) << 8) | i};
    writer_add_mark(writer, &mark_sites[i], marks[i]);
    /* Later chunks begin earlier, as they do when a driver hands over its history. */
    writer_add_sample(writer, "gpu", CHANNEL_BUFFERED_MW,
                      (struct sample){NS_PER_S + (int64_t)(i * 37 % TOTAL) * 10 * NS_PER_MS,
                                      100000 + (int64_t)i});
}

static int write_recording(void **state)
{
    struct error error = {""};
    uint64_t random = 5;
    folder = scratch_create(&error);
    path = new_string("%s/a" FILE_SUFFIX, folder);
    struct writer *writer = writer_create(path, &error);
    writer_add_metadata(
        writer, &(struct metadata){METADATA_RECORDER,
                                   .recorder = {NS_PER_S, .host = "node", .imported = true}});
    writer_add_metadata(writer,
                        &(struct metadata){METADATA_SENSOR, .sensor = {NS_PER_S, {"gpu", "gpu0"}}});
    writer_add_metadata(writer,
                        &(struct metadata){METADATA_DEVICE, .device = {NS_PER_S, .uuid = "gpu"}});
    for (size_t i = 0; i < TOTAL; i++) {
        write_events(writer, i, &random);
        if ((i + 1) % PER_FLUSH == 0)
            writer_flush(writer, &error);
    }
    writer_add_metadata(writer, &(struct metadata){METADATA_END, .end = {3 * NS_PER_S, 0}});
    writer_close(writer, &error);
    FILE *file = fopen(path, "r");
    original_size = fread(original, 1, sizeof original, file);
    return fclose(file) || error_is_set(&error);
}

static int remove_recording(void **state)
{
    scratch_remove(folder);
    free(path);
    return 0;
}

static void check_samples(void *context, const char *id, enum channel channel,
                          const struct sample *samples, size_t count)
{
    struct seen *seen = context;
    for (size_t i = 0; i < count; i++, seen->samples++) {
        assert_true(samples[i].t_ns >= seen->watermark_ns &&
                    (i == 0 || samples[i].t_ns > samples[i - 1].t_ns));
        assert_int_equal(samples[i].t_ns,
                         NS_PER_S + (samples[i].value - 100000) * 37 % TOTAL * 10 * NS_PER_MS);
    }
}

static void check_activities(void *context, uint32_t file, const struct activity_batch *batch)
{
    struct seen *seen = context;
    VEC_EACH (item, &batch->activities) {
        size_t i = item->activity.correlation;
        assert_true(item->activity.start_ns >= seen->watermark_ns);
        assert_memory_equal(&item->activity, &activities[i], sizeof activities[i]);
        assert_memory_equal(&batch->sites.items[item->site].config, &sites[i].config,
                            sizeof sites[i].config);
        assert_string_equal(batch->sites.items[item->site].name, sites[i].name);
        seen->activities++;
    }
}

static void check_marks(void *context, uint32_t file, const struct mark_batch *batch)
{
    struct seen *seen = context;
    VEC_EACH (item, &batch->marks) {
        size_t i = item->mark.value & 0xff;
        const struct mark_site *site = &batch->sites.items[item->site];
        assert_true(item->mark.t_ns >= seen->watermark_ns);
        assert_memory_equal(&item->mark, &marks[i], sizeof marks[i]);
        assert_memory_equal(&site->type, &mark_sites[i].type, sizeof site->type);
        assert_int_equal(site->thread, mark_sites[i].thread);
        assert_string_equal(site->name, mark_sites[i].name);
        seen->marks++;
    }
}

static bool note_watermark(void *context, int64_t t_ns)
{
    ((struct seen *)context)->watermark_ns = t_ns;
    return true;
}

static struct recording *open_bytes(const uint8_t *bytes, size_t size, struct error *error)
{
    FILE *file = fopen(path, "w");
    fwrite(bytes, 1, size, file);
    fclose(file);
    return recording_open(folder, error);
}

/* Whatever is read must be exactly what was written. */
static struct seen read_bytes(const uint8_t *bytes, size_t size)
{
    struct error error = {""};
    struct seen seen = {0};
    struct recording *recording = open_bytes(bytes, size, &error);
    if (!recording)
        return seen;
    walk_host(
        recording, recording->hosts.items,
        &(struct walker){check_samples, check_activities, note_watermark, &seen, check_marks});
    seen.ended = recording->files.items[0].ended;
    seen.damaged = recording->files.items[0].damaged_bytes;
    recording_close(recording);
    return seen;
}

TEST(round_trip)
{
    struct seen seen = read_bytes(original, original_size);
    assert_true(seen.activities == TOTAL && seen.samples == TOTAL && seen.ended && !seen.damaged);
    assert_int_equal(seen.marks, TOTAL);
}

TEST(cut_at_any_byte_reads_up_to_the_last_whole_chunk)
{
    size_t before = 0;
    for (size_t size = 0; size < original_size; size++) {
        struct seen seen = read_bytes(original, size);
        assert_true(seen.activities >= before && seen.activities % PER_FLUSH == 0);
        assert_true(seen.marks >= seen.activities && seen.marks % PER_FLUSH == 0);
        assert_false(seen.ended || seen.damaged);
        before = seen.activities;
    }
    assert_int_equal(before, TOTAL);
}

/* Checkpoints and variants only repeat what other chunks have, so a reader need not open them. */
static bool is_in_repeated_payload(size_t at)
{
    size_t payload = 0;
    struct chunk_header header = {0};
    for (size_t next = sizeof(struct file_header); next <= at;
         next = payload + header.stored_bytes) {
        memcpy(&header, original + next, sizeof header);
        payload = next + sizeof header;
    }
    return at >= payload && (header.type == CHUNK_CHECKPOINT || header.type == CHUNK_VARIANTS);
}

TEST(a_damaged_byte_costs_one_chunk_and_is_told)
{
    for (size_t at = sizeof(struct file_header); at < original_size; at++) {
        original[at] ^= 0x10;
        struct seen seen = read_bytes(original, original_size);
        original[at] ^= 0x10;
        bool is_whole = seen.ended && seen.activities + seen.samples + seen.marks == 3 * TOTAL;
        assert_true(seen.damaged || (is_whole && is_in_repeated_payload(at)));
        assert_true(seen.activities + seen.samples + seen.marks >= 3 * TOTAL - PER_FLUSH);
    }
}

TEST(unknown_chunks_are_skipped_and_newer_formats_refused)
{
    uint8_t bytes[sizeof original + 64] = {0};
    struct chunk_header header = {.magic = CHUNK_MAGIC, .type = 999, .stored_bytes = 3};
    header.header_hash = hash_bytes(&header, offsetof(struct chunk_header, header_hash));
    const size_t head = sizeof(struct file_header), added = sizeof header + 3;
    memcpy(mempcpy(bytes, original, head), &header, sizeof header);
    memcpy(bytes + head + added, original + head, original_size - head);
    struct seen seen = read_bytes(bytes, original_size + added);
    assert_true(seen.activities == TOTAL && !seen.damaged);

    struct error error = {""};
    bytes[offsetof(struct file_header, version)] = FORMAT_VERSION + 1;
    assert_null(open_bytes(bytes, original_size + added, &error));
    assert_non_null(strstr(error.message, "newer ergtrace"));
}

TEST(decoders_reject_what_no_writer_made)
{
    struct activity_batch batch = {0};
    for (uint32_t i = 0; i < 10; i++) {
        VEC_PUSH(&batch.sites, sites[i]);
        VEC_PUSH(&batch.activities, (struct sited_activity){activities[i], i});
    }
    byte_vec plain = {0};
    activity_batch_encode(&batch, &plain);
    uint64_t random = 9;
    size_t rejected = 0;
    for (int trial = 0; trial < 20000; trial++) {
        uint8_t *bytes = copy_array(plain.items, plain.count, 1);
        bytes[random_bits(&random) % plain.count] = (uint8_t)random_bits(&random);
        struct cursor cursor = {bytes, bytes + plain.count, false};
        if (activity_batch_decode(&batch, &cursor))
            VEC_EACH (item, &batch.activities)
                assert_true(item->site < batch.sites.count && item->activity.start_ns >= 0);
        else
            rejected++;
        series_vec series = {0};
        series_decode(&series, &(struct cursor){bytes, bytes + plain.count, false});
        series_free(&series);
        free(bytes);
    }
    assert_true(rejected > 1000);
    activity_batch_free(&batch);
    VEC_FREE(&plain);
}

TEST(the_decoder_of_marks_rejects_what_no_writer_made)
{
    struct mark_batch batch = {0};
    for (uint32_t i = 0; i < 10; i++) {
        VEC_PUSH(&batch.sites, mark_sites[i]);
        VEC_PUSH(&batch.marks, (struct sited_mark){marks[i], i});
    }
    byte_vec plain = {0};
    mark_batch_encode(&batch, &plain);
    uint64_t random = 9;
    size_t rejected = 0;
    for (int trial = 0; trial < 20000; trial++) {
        uint8_t *bytes = copy_array(plain.items, plain.count, 1);
        bytes[random_bits(&random) % plain.count] = (uint8_t)random_bits(&random);
        if (mark_batch_decode(&batch, &(struct cursor){bytes, bytes + plain.count, false}))
            VEC_EACH (item, &batch.marks)
                assert_true(item->site < batch.sites.count && item->mark.t_ns >= 0);
        else
            rejected++;
        free(bytes);
    }
    assert_true(rejected > 1000);
    mark_batch_free(&batch);
    VEC_FREE(&plain);
}

TEST(a_passed_deadline_gives_no_fit)
{
    struct error error = {""};
    struct recording *recording = open_bytes(original, original_size, &error);
    struct profile *profile = profile_load(recording, &(struct analysis_options){.deadline_ns = 1});
    assert_true(profile->extent < EXTENT_WHOLE && kernel_rows(profile)->count == 0);
    profile_free(profile);
    profile = profile_load(recording, &(struct analysis_options){0});
    assert_true(profile->extent == EXTENT_WHOLE && kernel_rows(profile)->count > 0 &&
                !profile->cached);
    profile_free(profile);
    recording_close(recording);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(round_trip),
        cmocka_unit_test(cut_at_any_byte_reads_up_to_the_last_whole_chunk),
        cmocka_unit_test(a_damaged_byte_costs_one_chunk_and_is_told),
        cmocka_unit_test(unknown_chunks_are_skipped_and_newer_formats_refused),
        cmocka_unit_test(decoders_reject_what_no_writer_made),
        cmocka_unit_test(the_decoder_of_marks_rejects_what_no_writer_made),
        cmocka_unit_test(a_passed_deadline_gives_no_fit),
    };
    return cmocka_run_group_tests(tests, write_recording, remove_recording);
}
