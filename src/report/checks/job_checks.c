#include "report/checks/checks.h"
#include "report/checks/program_end.h"
#include "report/job_status.h"
#include "trace/folder.h"
#include "trace/jobs/joint.h"

#define RANK_LIST_WIDTH 200

static void check_missing_ranks(struct diagnostics *notes, const struct recording *recording)
{
    int64_t expected = 0;
    rank_vec present = {0};
    VEC_EACH (file, &recording->files) {
        expected = MAX(expected, file->recorder.ranks);
        VEC_PUSH(&present, folder_read_label(basename(file->path)).rank);
    }
    char *missing = format_missing_ranks(&present, expected);
    text_truncate(missing, RANK_LIST_WIDTH, RANK_LIST_WIDTH / 4);
    char *which = new_string(" (not %s)", missing);
    if (expected > (int64_t)recording->files.count)
        DIAGNOSE(notes, ranks_missing, recording->files.count, (long long)expected,
                 recording->files.items[0].recorder.rank < 0 ? "" : which);
    free(which);
    free(missing);
    VEC_FREE(&present);
}

/* A rank that failed early has no row that would show it. */
static void check_exit_statuses(struct diagnostics *notes, const struct recording *recording)
{
    VEC_EACH (file, &recording->files) {
        struct program_end end = program_end_of_file(file);
        if (program_end_is_failure(end) && file->recorder.rank >= 0)
            DIAGNOSE(notes, rank_failed, (long long)file->recorder.rank, file->recorder.host,
                     program_end_text(end).text);
        else if (program_end_is_failure(end))
            DIAGNOSE(notes, program_failed, program_end_text(end).text);
    }
}

static void check_one_job(struct diagnostics *notes, const struct recording *recording)
{
    check_missing_ranks(notes, recording);
    check_exit_statuses(notes, recording);
    bool *has_host = new_array(recording->files.count, sizeof *has_host);
    VEC_EACH (host, &recording->hosts)
        VEC_EACH (file, &host->files)
            has_host[*file] = true;
    for (size_t i = 0; i < recording->files.count; i++) {
        if (has_host[i])
            continue;
        struct file_label label = folder_read_label(basename(recording->files.items[i].path));
        DIAGNOSE(notes, rank_unreadable, label.rank, *label.host ? label.host : "(unknown)");
    }
    free(has_host);
}

/* Among several jobs, each note says which one it is about. */
void check_job(struct diagnostics *notes, const struct recording *recording)
{
    const struct joint *joint = recording->joint;
    if (!has_several_jobs(recording)) {
        check_one_job(notes, joint ? joint->jobs.items[0].recording : recording);
        return;
    }
    VEC_EACH (job, &joint->jobs) {
        struct diagnostics own = {0};
        check_one_job(&own, job->recording);
        VEC_EACH (note, &own.all)
            diagnostics_add(notes, note->code, "%s: %s", job->name, note->text);
        diagnostics_free(&own);
    }
}
