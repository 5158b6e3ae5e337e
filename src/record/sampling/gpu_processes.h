/* Separates the program's processes from others in a driver's list of a GPU's processes. */
#pragma once

#include "sensor/sensor.h"

struct gpu_processes {
    const char *job_tag;
    bool parallel;           /* other ranks have processes that this recorder does not see */
    pid_vec ours;            /* every one that was recognised so far */
    size_t ours_alive;       /* how many of them still run */
    pid_vec earlier;         /* on a device before the program started */
    bool started;            /* the program has started */
    bool same_pid_namespace; /* the driver has listed one of our PIDs */
    bool was_unsure;         /* it listed some that may or may not be ours, as in a container */
};

void gpu_processes_add_ours(struct gpu_processes *gpu_processes, pid_t pid);
/* How many of the listed processes certainly do not belong to the program. */
size_t gpu_processes_count_others(struct gpu_processes *gpu_processes, const pid_vec *listed);
void gpu_processes_free(struct gpu_processes *gpu_processes);
