/* The environment variables that give a process its job and rank. Probes use this too. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"

#define RANK_NONE (-1)
/* MPICH's and Intel's launcher has no variable for the job. */
#define HYDRA_MARKER "MPI_LOCALRANKID"

/* Innermost first: mpirun inside a Slurm step passes Slurm's variables on, unchanged. */
static const struct launcher {
    const char *job, *step, *rank, *ranks;
} launchers[] = {
    {"TORCHELASTIC_RUN_ID", "MASTER_PORT", "RANK", "WORLD_SIZE"},
    {HYDRA_MARKER, NULL, "PMI_RANK", "PMI_SIZE"},
    {"PMIX_NAMESPACE", NULL, "PMIX_RANK", NULL},
    {"OMPI_MCA_ess_base_jobid", NULL, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"LSB_JOBID", NULL, "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE"},
    {"PALS_APID", NULL, "PALS_RANKID", "PMI_SIZE"},
    {"FLUX_JOB_ID", NULL, "FLUX_TASK_RANK", "FLUX_JOB_SIZE"},
    {"SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"ALPS_APP_ID", NULL, "ALPS_APP_PE", NULL},
};

/* Empty if it is not set. */
static inline const char *launcher_text(const char *variable)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value ? value : "";
}

/* Parses a rank or a count of ranks. Returns RANK_NONE for any other text. */
static inline long launcher_parse(const char *text)
{
    const long max = 1 << 24;
    char *end;
    long number = strtol(text, &end, 10);
    return end > text && !*end && number >= 0 && number <= max ? number : RANK_NONE;
}

static inline long launcher_number(const char *variable)
{
    return launcher_parse(launcher_text(variable));
}

/* The launcher that started this process, or NULL. */
static inline const struct launcher *launcher_find(void)
{
    for (const struct launcher *row = launchers; row < launchers + COUNT_OF(launchers); row++)
        if (*launcher_text(row->job) && (!row->step || *launcher_text(row->step)) &&
            launcher_number(row->rank) != RANK_NONE)
            return row;
    return NULL;
}

static inline long launcher_own_rank(void)
{
    /* DeepSpeed and others set these for their workers without being torchrun. */
    if (getenv("LOCAL_RANK") && launcher_number("RANK") != RANK_NONE)
        return launcher_number("RANK");
    const struct launcher *launcher = launcher_find();
    return launcher ? launcher_number(launcher->rank) : RANK_NONE;
}
