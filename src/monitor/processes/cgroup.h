/* Finds a process's Slurm job, Kubernetes pod and container in the names of its cgroups. */
#pragma once

#include <stdbool.h>

/* Each is empty if there is none. They hold only digits, letters and dashes. */
struct workload {
    char slurm_job[16]; /* its number or, from Slurm 26.05 on, its SLUID */
    char pod[37];       /* its UID */
    char container[65];
};

/* `text` is the content of /proc/PID/cgroup, for cgroup v1, v2 or both. */
struct workload workload_of_cgroups(const char *text);
bool workload_equal(const struct workload *a, const struct workload *b);

static inline bool workload_is_known(const struct workload *workload)
{
    return workload->slurm_job[0] || workload->pod[0] || workload->container[0];
}
