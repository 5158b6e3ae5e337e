# shellcheck shell=sh
# Settings of prolog.sh and epilog.sh. Slurm gives them no PATH, and none of the user's environment.

# It must lead to ergtrace, python3 (3.9 or later), setsid, sacct and sacctmgr.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# On each node, for the jobs that run there.
export ERGTRACE_SLURM_RUN=/run/ergtrace-slurm

# For jobs on several nodes: a folder that all nodes share, and that only root can write.
export ERGTRACE_SLURM_SPOOL=/var/spool/ergtrace-slurm

# Where the figure goes: AdminComment or SystemComment.
export ERGTRACE_SLURM_FIELD=AdminComment

# How long to wait for the job's other nodes, and again for slurmdbd. No job waits meanwhile.
export ERGTRACE_SLURM_WAIT_S=120
