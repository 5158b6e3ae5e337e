#!/bin/sh
# Slurm's Prolog: starts a monitor of the job's GPUs on this node, and does not wait for it.

start_monitor() {
    # shellcheck source=deploy/slurm/settings.sh
    . "${0%/*}/settings.sh"
    umask 077
    run=$ERGTRACE_SLURM_RUN/${SLURM_JOB_ID:?}.${SLURM_JOB_RESTART_COUNT:-0}
    mkdir -p "$ERGTRACE_SLURM_RUN" && mkdir "$run" || return
    echo "${SLURM_JOB_NUM_NODES:-}" > "$run/nodes"
    echo "${SLURM_JOB_SLUID:-}" > "$run/sluid"
    echo "${SLURM_JOB_GPUS:-}" | tr , '\n' | sed -n 's/^[0-9][0-9]*$/gpu&/p' > "$run/gpus"
    [ -s "$run/gpus" ] || return
    # Slurm numbers MIG slices like GPUs, so those numbers would lead to the wrong boards.
    case ${CUDA_VISIBLE_DEVICES:-} in *MIG-*)
        echo "the job has MIG slices, which have no sensor" > "$run/log"
        return
    esac

    # Jobs that have a GPU at the same time, as with shards, each get only an estimate for it.
    for other in "$ERGTRACE_SLURM_RUN"/[0-9]*; do
        [ "$other" = "$run" ] ||
            grep -Fxf "$run/gpus" "$other/gpus" | tee -a "$other/shared" >> "$run/shared"
    done

    # Slurm kills the prolog's process group. The outer shell has left it when setsid returns.
    setsid -w sh -c 'ergtrace monitor "$@" & echo $!' sh --interval 1s --json "$run/summary.json" \
        --sensors "$(paste -sd, "$run/gpus")" > "$run/pid" 2> "$run/log"
}

# A prolog that fails drains the node, so no error leaves this subshell.
(start_monitor) < /dev/null > /dev/null 2>&1
exit 0
