/* The steps of a server: what each did, what it spent, and the cost models that were fitted to
 * them.
 *
 * Times are on the run's clock, which counts from the start of the first host. */
#pragma once

#include "attribute/analysis_sums.h"
#include "attribute/requests/cost_model.h"
#include "resolve/event_sink.h"

/* With more steps than this, several in a row form a block. */
#define MAX_STEP_BLOCKS 50000
/* A server that has requests begins its next step within this time. */
#define MAX_STEP_PAUSE_NS (500 * NS_PER_MS)

struct step_energy {
    double joules;                        /* NaN if no sensor measured it */
    double waiting_j, untraced_j, host_j; /* parts of it, as in struct account */
    double cpu_j;                         /* host_j, and its loops on the host */
    double shared_j;                      /* the part of waiting_j beside another process */
    double gap_margin_j;
};

struct step_block {
    uint32_t host, process, region;
    struct terms amounts; /* TERM_FIXED counts its steps */
    double rows;
    struct span span;
    double seconds; /* inside its steps, by the host's clock */

    /* The rest is set by steps_add_energy(). */
    struct step_energy energy;
    double stall_j;        /* waiting far beyond the usual, as for a compiler */
    double error;          /* of its region's energy, as in struct region_errors */
    int64_t launch_end_ns; /* TIME_MIN_NS without launches */
    bool incomplete;
    uint32_t model;
};

struct step_host {
    struct host_analysis analysis;
    struct step_plan plan;
    int64_t offset_ns; /* from its clock to the run's */
    size_t first_block, block_count;
};

struct steady_state {
    struct span span; /* in which its steps began */
    struct span ran;  /* the same, but later at each end if launches were still queued then */
    int64_t warm_ns;  /* the end of the warm-up */
    bool found;       /* if not, the span holds all steps after the warm-up */
};

struct steps {
    struct recording *recording;
    struct analysis_options options;
    VEC(struct step_host) hosts;
    VEC(struct step_block) blocks;
    uint32_t steps_per_block;
    int64_t stray_rows, invalid_rows; /* outside regions, and with bad counts */
    struct steady_state steady;
    int64_t cut_ns;   /* the start of the last decoding before tracing stopped, or INT64_MAX */
    span_vec stopped; /* when tracing was, on any host with steps */
    span_vec unseen;  /* the same, from the end of the last step before to the first step after */
    bool has_prompts;
    bool has_gpus; /* whose energy is measured, unless the server runs on measured CPUs */

    bool has_energy; /* steps_add_energy() has set the rest */
    VEC(struct cost_model) models;
    bool has_other_launches; /* outside steps, in the range */
    double steady_other_j;   /* of launches on GPUs outside steps, in the steady state */
    double period_s;         /* the longest of the sensors */
};

/* Reads only marks. Returns NULL if there are no requests, or if the deadline passed. */
struct steps *steps_find(struct recording *recording, const struct analysis_options *options);
void steps_free(struct steps *steps);

/* Streams a host's marks to a sink, whose `advance` it supplies. False if the deadline passed. */
bool steps_stream(const struct steps *steps, struct step_host *host, struct event_sink sink);

/* NULL for a step outside the time range. */
static inline struct step_block *steps_block(const struct steps *steps,
                                             const struct step_host *host, const struct step *step)
{
    return step->block && step->block <= host->block_count
               ? &steps->blocks.items[host->first_block + step->block - 1]
               : NULL;
}
