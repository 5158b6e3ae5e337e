/* What each tick samples of each column at 1 W: a sparse matrix, in compressed rows.
 *
 * Making it takes a pass over the pulses. Using it takes a step for each column that a tick sees,
 * however many launches that stands for. It depends only on the ticks and their aperture, so it
 * lasts through changes of the watts, the filter and the delay. */
#pragma once

#include "energy/model/sensor_response.h"

struct tick_weights {
    struct ticks ticks;
    VEC(size_t) row_starts; /* for each tick, and one more */
    VEC(struct tick_weight {
        uint32_t column;
        float weight;
    }) entries;

    /* What it was made for. */
    struct response response;
    unsigned pulse_revision;
};

/* Does nothing if the weights are already those of this response and these pulses. */
void tick_weights_update(struct tick_weights *weights, const struct response *response,
                         const struct fit_problem *problem);
/* Writes each tick's sample of the power above idle. */
void tick_weights_sample(const struct tick_weights *weights, const double *watts, float *samples);
/* Adds what each reading shows of each column at 1 W to a row of `out`. Rows are `stride` apart. */
void tick_weights_read(const struct tick_weights *weights, const struct response *response,
                       const struct fit_problem *problem, double *out, size_t stride);
/* Spares another fit of the same problem from making them. `to` must be empty. */
void tick_weights_copy(struct tick_weights *to, const struct tick_weights *from);
void tick_weights_free(struct tick_weights *weights);

#define APERTURE_VARIANTS 3

/* Samples the power above idle through other apertures around the same ticks, in one pass over the
 * pulses. Writes all samples of one aperture, and then those of the next. */
void ticks_sample_variants(const struct ticks *ticks,
                           const struct aperture apertures[APERTURE_VARIANTS],
                           const struct fit_problem *problem, const double *watts, float *samples);
