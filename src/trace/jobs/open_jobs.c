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

/* The files are named by absolute paths, and read only as far as they were when each job was
 * opened. */
static struct recording *open_all_files(struct joint *joint, struct error *error)
{
    VEC(struct file_part) parts = {0};
    string_vec paths = {0};
    bool found = true;
    for (uint32_t job = 0; found && job < joint->jobs.count; job++)
        VEC_EACH (file, &joint->jobs.items[job].recording->files) {
            char *path = realpath(file->path, NULL);
            found = path || error_set(error, "cannot read %s: %s", file->path, strerror(errno));
            if (!found)
                break;
            VEC_PUSH(&paths, path);
            VEC_PUSH(&parts, (struct file_part){path + 1, MAX(file->size_bytes, 1)});
            VEC_PUSH(&joint->files, (struct joint_file){job});
        }
    struct recording *recording =
        found ? recording_open_files("", parts.items, parts.count, error) : NULL;
    VEC_FREE(&parts);
    string_vec_free(&paths);
    return recording;
}

struct recording *recording_open_jobs(const char *const *paths, struct error *error)
{
    struct joint *joint = new_array(1, sizeof *joint);
    for (; *paths; paths++) {
        struct recording *job = open_job(*paths, error);
        if (!job)
            break;
        add_job(joint, *paths, job);
    }
    struct recording *recording = *paths ? NULL : open_all_files(joint, error);
    if (!recording) {
        joint_free(joint);
        return NULL;
    }
    recording->joint = joint;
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
    struct joint *joint = recording->joint;
    recording_close(recording);
    joint_free(joint);
}
