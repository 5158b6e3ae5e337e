/* Runs hammers on the first visible GPU, and checks what they computed. */
#pragma once

#include "bench/cuda/driver.h"
#include "bench/hammer/catalogue.h"

struct harness {
    struct driver driver;
    void *module, *cublas;
    uint64_t data, digests;
    uint32_t tiles, blocks;
};

/* A hammer that has been sized for this GPU. */
struct job {
    struct hammer hammer;
    void *function;
    struct hammer_arguments arguments;
    uint32_t blocks;
    uint32_t batch_launches, launches;  /* `launches` counts from job_begin() */
    double batch_work, batch_bytes;     /* bytes read from DRAM; NaN if the work is in bytes */
    uint32_t *expected, checked_stride; /* expected digests, of every `checked_stride`th thread */
};

/* Close the harness even if this fails. */
bool harness_open(struct harness *harness, struct error *error);
void harness_close(struct harness *harness);
/* Why the hammer cannot run here, or NULL. */
const char *harness_why_unavailable(struct harness *harness, const struct hammer *hammer);

void job_prepare(struct job *job, struct harness *harness, const struct hammer *hammer);
void job_free(struct job *job);
/* Fills the job's input, and clears all earlier results. */
void job_begin(struct job *job, struct harness *harness);
/* Runs about 50 ms of launches, and waits for them. */
void job_run_batch(struct job *job, struct harness *harness);
/* How many of the results since job_begin() are wrong. */
size_t job_check(struct job *job, struct harness *harness);
