#include "trace/jobs/open_jobs.h"

#include <errno.h>

#include "base/text.h"
#include "trace/jobs/joint_hosts.h"
#include "trace/jobs/joint_samples.h"
#include "trace/runs/copies.h"

static void joint_free(struct joint *joint)
{
    VEC_EACH (job, &joint->jobs) {
        free(job->name);
        recording_close(job->recording);
    }
    VEC_EACH (repeat, &joint->repeats) {
        free(repeat->name);
        free(repeat->read_instead);
    }
    VEC_EACH (host, &joint->hosts) {
        VEC_FREE(&host->turns);
        VEC_FREE(&host->presences);
    }
    VEC_FREE(&joint->jobs);
    VEC_FREE(&joint->repeats);
    VEC_FREE(&joint->files);
    VEC_FREE(&joint->hosts);
    free(joint);
}

static struct recording *open_job(const char *path, struct error *error)
{
    struct error why = {""};
    struct recording *recording = recording_open(path, &why);
    if (!recording && strstr(why.message, strerror(EACCES)))
        error_set(error,
                  "you may not read %s; ask its owner for access, or leave it out, so that its job "
                  "counts as another process",
                  path);
    else if (!recording)
        error_set(error, "%s", why.message);
    if (recording && recording->files.items[0].recorder.monitored) {
        error_set(error, "%s is a log of `ergtrace monitor`, which traces no job; leave it out",
                  path);
        recording_close(recording);
        return NULL;
    }
    if (recording)
        recording_release_file(recording);
    return recording;
}

static bool share_a_file(const struct recording *a, const struct recording *b)
{
    VEC_EACH (one, &a->files)
        VEC_EACH (other, &b->files)
            if (files_are_copies(one, other))
                return true;
    return false;
}

static uint64_t size_bytes(const struct recording *recording)
{
    uint64_t bytes = 0;
    VEC_EACH (file, &recording->files)
        bytes += file->size_bytes;
    return bytes;
}

/* Of two copies, the longer one counts. */
static void add_job(struct joint *joint, const char *path, struct recording *recording)
{
    struct joint_job added = {copy_string(path), recording};
    for (size_t end = strlen(path); end > 1 && added.name[end - 1] == '/'; end--)
        added.name[end - 1] = '\0';
    VEC_EACH (job, &joint->jobs) {
        if (!share_a_file(job->recording, recording))
            continue;
        struct joint_job dropped = added;
        if (size_bytes(recording) > size_bytes(job->recording)) {
            dropped = *job;
            *job = added;
        }
        VEC_PUSH(&joint->repeats, (struct file_copy){dropped.name, copy_string(job->name)});
        recording_close(dropped.recording);
        return;
    }
    VEC_PUSH(&joint->jobs, added);
}

struct recording *recording_open_jobs(const char *const *paths, struct error *error)
{
    struct joint *joint = new_array(1, sizeof *joint);
    for (; *paths; paths++) {
        struct recording *job = open_job(*paths, error);
        if (!job) {
            joint_free(joint);
            return NULL;
        }
        add_job(joint, *paths, job);
    }
    /* It borrows the jobs' files, and the reader of the first, whose files keep their numbers. */
    struct recording *recording = new_array(1, sizeof *recording);
    *recording = (struct recording){
        copy_string(""), .reader = joint->jobs.items[0].recording->reader, .joint = joint};
    for (uint32_t job = 0; job < joint->jobs.count; job++)
        VEC_EACH (file, &joint->jobs.items[job].recording->files) {
            VEC_PUSH(&recording->files, *file);
            VEC_PUSH(&joint->files, (struct joint_file){job});
        }
    if (!joint_hosts_group(recording, error)) {
        recording_close_jobs(recording);
        return NULL;
    }
    VEC_EACH (host, &recording->hosts)
        VEC_PUSH(&joint->hosts, joint_samples_plan(recording, host));
    return recording;
}

void recording_close_jobs(struct recording *recording)
{
    /* Reading may have added to the files' lists of damage. */
    struct joint *joint = recording->joint;
    const struct trace_file *borrowed = recording->files.items;
    VEC_EACH (job, &joint->jobs)
        VEC_EACH (file, &job->recording->files)
            *file = *borrowed++;
    VEC_EACH (host, &recording->hosts) {
        VEC_FREE(&host->files);
        VEC_FREE(&host->chunks);
    }
    VEC_FREE(&recording->hosts);
    VEC_FREE(&recording->files);
    free(recording->folder);
    free(recording);
    joint_free(joint);
}
