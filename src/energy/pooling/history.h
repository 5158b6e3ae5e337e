/* Carries a pool's evidence over to later pools. */
#pragma once

#include "energy/fit_history.h"
#include "energy/pooling/solution.h"

/* Adds the history to a pool, as a window without launches or energy. Returns the hashes of the
 * kernels of the pool's classes, by slot, as a new array. */
uint64_t *history_join(struct pool *pool, struct classes *classes,
                       const struct fit_history *history);
/* Gives the pool's classes what the history knows of their shape and exposure. */
void history_describe(struct pooled_classes *pooled, const struct fit_history *history);
/* For windows that took the sensor's response on trust, and so did not try its rivals. */
void history_lend_response_errors(struct pool *pool, const struct fit_history *history);
/* If the solved pool's launches drew clearly more or less than the history predicts, some of their
 * powers have changed, and nothing says which. Then this empties the history's window, and returns
 * true. */
bool history_withdraw_if_contradicted(struct pool *pool, const struct solution *solution);
/* Replaces the history's evidence by the solved pool's, which includes it. */
void history_update(struct fit_history *history, const struct solution *solution,
                    const struct classes *classes, const uint64_t *kernel_hashes);
