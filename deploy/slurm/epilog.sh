#!/bin/sh
# Slurm's Epilog: hands the job's monitor over to job_energy.py, and does not wait for that.

hand_over() {
    # shellcheck source=deploy/slurm/settings.sh
    . "${0%/*}/settings.sh"
    umask 077
    for run in "$ERGTRACE_SLURM_RUN/${SLURM_JOB_ID:?}".*; do
        # Under this name, the next job does not take its GPUs for shared.
        ended=$ERGTRACE_SLURM_RUN/ended-${run##*/}
        mv -T "$run" "$ended" || continue
        touch "$ended/ended"
        # Slurm kills the epilog's process group. The outer shell has left it when setsid returns.
        setsid -w sh -c 'python3 -I "$@" &' sh "${0%/*}/job_energy.py" "$ended"
    done
}

# An epilog that fails drains the node, so no error leaves this subshell.
(hand_over) < /dev/null > /dev/null 2>&1
exit 0
