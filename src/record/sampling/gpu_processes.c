#include "record/sampling/gpu_processes.h"

#include "record/procfs.h"
#include "trace/ipc/messages.h"

static bool holds(const pid_vec *pids, pid_t pid)
{
    VEC_EACH (held, pids)
        if (*held == pid)
            return true;
    return false;
}

void gpu_processes_add_ours(struct gpu_processes *gpu_processes, pid_t pid)
{
    if (!holds(&gpu_processes->ours, pid))
        VEC_PUSH(&gpu_processes->ours, pid);
}

size_t gpu_processes_count_others(struct gpu_processes *gpu_processes, const pid_vec *listed)
{
    size_t earlier = 0, unknown = 0;
    VEC_EACH (pid, listed) {
        if (!holds(&gpu_processes->ours, *pid) &&
            process_has_variable(*pid, ENV_JOB, gpu_processes->job_tag))
            VEC_PUSH(&gpu_processes->ours, *pid);
        if (!gpu_processes->started && !holds(&gpu_processes->earlier, *pid))
            VEC_PUSH(&gpu_processes->earlier, *pid);
        if (holds(&gpu_processes->ours, *pid))
            gpu_processes->same_pid_namespace = true;
        else if (holds(&gpu_processes->earlier, *pid))
            earlier++;
        else
            unknown++;
    }
    if (gpu_processes->same_pid_namespace)
        return earlier + unknown;
    /* Ours may be among them, under the PIDs of another namespace. */
    gpu_processes->was_unsure |= unknown > 0;
    return gpu_processes->parallel ? 0
                                   : earlier + unknown - MIN(unknown, gpu_processes->ours_alive);
}

void gpu_processes_free(struct gpu_processes *gpu_processes)
{
    VEC_FREE(&gpu_processes->ours);
    VEC_FREE(&gpu_processes->earlier);
}
