/* What a recording has in addition if it joins the separate recordings of several jobs. */
#pragma once

#include "trace/reader.h"

struct joint_job {
    char *name;                  /* the path that the user gave */
    struct recording *recording; /* the job alone */
    bool meets_others;           /* it ran on a host at the same time as another job */
};

/* While a sensor's samples are taken from one job. */
struct sensor_turn {
    const char *sensor_id;
    uint32_t job;
    struct span span;
    int64_t offset_mj; /* makes its energy counter continue that of the turn before */
};

/* While the driver may list one of a job's processes on a GPU. */
struct gpu_presence {
    const char *sensor_id;
    uint32_t job;
    struct span span;
};

/* The jobs that ran on one host in one stretch of time. */
struct joint_host {
    VEC(struct sensor_turn) turns;
    VEC(struct gpu_presence) presences;
};

struct joint_file {
    uint32_t job, host;
};

struct joint {
    VEC(struct joint_job) jobs;
    VEC(struct file_copy) repeats; /* paths that name a job once more */
    VEC(struct joint_file) files;
    VEC(struct joint_host) hosts;
    int64_t duration_ns; /* from the first start to the last end, by the wall clock */
};

static inline bool has_several_jobs(const struct recording *recording)
{
    return recording->joint && recording->joint->jobs.count > 1;
}

static inline uint32_t joint_job_of(const struct recording *recording, uint32_t file)
{
    return recording->joint ? recording->joint->files.items[file].job : 0;
}
