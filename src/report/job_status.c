#include "report/job_status.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/folder.h"

#define LONGEST_LIST 200 /* characters */

static int compare_ranks(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

static void put_run(byte_vec *text, int64_t first, int64_t last)
{
    char run[48];
    snprintf(run, sizeof run, last > first ? "%s%lld-%lld" : "%s%lld", text->count ? "," : "",
             (long long)first, (long long)last);
    bytes_put(text, run, strlen(run));
}

char *ranks_spell(rank_vec *ranks)
{
    VEC_SORT(ranks, compare_ranks);
    byte_vec text = {0};
    for (size_t i = 0; i < ranks->count; i++) {
        int64_t first = ranks->items[i];
        if (first < 0)
            continue;
        while (i + 1 < ranks->count && ranks->items[i + 1] <= ranks->items[i] + 1)
            i++;
        put_run(&text, first, ranks->items[i]);
    }
    bytes_put_string(&text, "");
    return (char *)text.items;
}

static size_t count_cut_off(const struct recording *recording, const struct trace_host *host)
{
    size_t count = 0;
    VEC_EACH (file, &host->files)
        count += !recording->files.items[*file].ended;
    return count;
}

const char *host_status(const struct recording *recording, const struct trace_host *host)
{
    size_t cut_off = count_cut_off(recording, host);
    if (!cut_off)
        return "complete";
    return cut_off == host->files.count ? "lost" : "cut off";
}

static bool note_host(struct profile *profile, const struct recording *recording,
                      const struct trace_host *host)
{
    size_t cut_off = count_cut_off(recording, host);
    if (cut_off == host->files.count && recording->hosts.count > 1) {
        profile_note(profile,
                     "the host %s was lost at %s: it went down, or its recorders were killed, "
                     "could not write, or still run. What it spent later is in no figure",
                     host->name, format_seconds(ns_to_s(host->end_ns - host->begin_ns)).text);
        return true;
    }
    VEC_EACH (index, &host->files) {
        const struct trace_file *file = &recording->files.items[*index];
        if (file->ended)
            continue;
        const char *whose = file->recorder.rank < 0
                                ? ""
                                : profile_text(profile, " of rank %lld on %s",
                                               (long long)file->recorder.rank, host->name);
        profile_note(profile,
                     "the recording%s is incomplete: it stops at %s, because its recorder "
                     "was killed, could not write, or still runs",
                     whose, format_seconds(ns_to_s(file->end_ns - host->begin_ns)).text);
    }
    return cut_off;
}

static bool note_absent_ranks(struct profile *profile, const struct recording *recording)
{
    int64_t expected = 0, next = 0;
    rank_vec present = {0};
    VEC_EACH (file, &recording->files) {
        expected = MAX(expected, file->recorder.ranks);
        VEC_PUSH(&present, folder_read_label(basename(file->path)).rank);
    }
    VEC_SORT(&present, compare_ranks);
    VEC_PUSH(&present, expected);
    byte_vec absent = {0};
    VEC_EACH (rank, &present) {
        int64_t until = CLAMP(*rank, 0, expected);
        if (until > next)
            put_run(&absent, next, until - 1);
        next = MAX(next, until + 1);
    }
    bytes_put_string(&absent, "");
    text_truncate((char *)absent.items, LONGEST_LIST, LONGEST_LIST / 4);
    bool any = expected > (int64_t)recording->files.count;
    if (any)
        profile_note(profile,
                     "only %zu of the job's %lld ranks are in this recording%s: each needs "
                     "`ergtrace record` with the same -o, on a file system that all share",
                     recording->files.count, (long long)expected,
                     recording->files.items[0].recorder.rank < 0
                         ? ""
                         : profile_text(profile, " (not %s)", (char *)absent.items));
    VEC_FREE(&absent);
    VEC_FREE(&present);
    return any;
}

/* A rank that failed early has no row that would show it. */
static void note_failed_ranks(struct profile *profile, const struct recording *recording)
{
    VEC_EACH (file, &recording->files)
        VEC_EACH (meta, &file->metadata)
            if (meta->kind == METADATA_END && meta->end.exit_status && file->recorder.rank >= 0)
                profile_note(profile, "rank %lld on %s ended with status %lld",
                             (long long)file->recorder.rank, file->recorder.host,
                             (long long)meta->end.exit_status);
}

bool notes_on_attendance(struct profile *profile, const struct recording *recording)
{
    bool any = note_absent_ranks(profile, recording);
    note_failed_ranks(profile, recording);
    VEC_EACH (host, &recording->hosts)
        any |= note_host(profile, recording, host);
    bool *has_host = new_array(recording->files.count, sizeof *has_host);
    VEC_EACH (host, &recording->hosts)
        VEC_EACH (file, &host->files)
            has_host[*file] = true;
    for (size_t i = 0; i < recording->files.count; i++) {
        if (has_host[i])
            continue;
        struct file_label label = folder_read_label(basename(recording->files.items[i].path));
        profile_note(profile, "rank %ld on the host %s was lost: its file holds nothing readable",
                     label.rank, *label.host ? label.host : "(unknown)");
        any = true;
    }
    free(has_host);
    return any;
}
