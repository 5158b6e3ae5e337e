#include "record/neighbours.h"

#include "record/lineage.h"
#include "trace/ipc/messages.h"

static bool holds(const pid_vec *pids, pid_t pid)
{
    VEC_EACH (held, pids)
        if (*held == pid)
            return true;
    return false;
}

void neighbours_add_ours(struct neighbours *neighbours, pid_t pid)
{
    if (!holds(&neighbours->ours, pid))
        VEC_PUSH(&neighbours->ours, pid);
}

size_t neighbours_count(struct neighbours *neighbours, const pid_vec *listed)
{
    size_t earlier = 0, unknown = 0;
    VEC_EACH (pid, listed) {
        if (!holds(&neighbours->ours, *pid) &&
            process_has_variable(*pid, ENV_JOB, neighbours->job_tag))
            VEC_PUSH(&neighbours->ours, *pid);
        if (!neighbours->started && !holds(&neighbours->earlier, *pid))
            VEC_PUSH(&neighbours->earlier, *pid);
        if (holds(&neighbours->ours, *pid))
            neighbours->numbers_agree = true;
        else if (holds(&neighbours->earlier, *pid))
            earlier++;
        else
            unknown++;
    }
    if (neighbours->numbers_agree)
        return earlier + unknown;
    /* Ours may be among them, under other numbers. */
    neighbours->was_unsure |= unknown > 0;
    return neighbours->parallel ? 0 : earlier + unknown - MIN(unknown, neighbours->ours_alive);
}

void neighbours_free(struct neighbours *neighbours)
{
    VEC_FREE(&neighbours->ours);
    VEC_FREE(&neighbours->earlier);
}
