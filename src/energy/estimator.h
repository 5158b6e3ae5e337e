/* Joules per kernel, from one device's launches and one sensor's readings. docs/method.md has the
 * model. It is fed in chunks, fits a window of about a thousand readings at a time, and holds only
 * that much, so its time is linear and its memory flat. Results go into a ledger. */
#pragma once

#include "energy/estimator_types.h"

struct estimator *estimator_create(const struct estimator_config *config);
uint32_t estimator_add_shape(struct estimator *estimator, const struct shape *shape);

/* Launches may come in any order; readings and conditions in order of time. */
void estimator_add_launch(struct estimator *estimator, uint32_t shape, int64_t start_ns,
                          int64_t end_ns, struct payer payer);
void estimator_add_reading(struct estimator *estimator, struct reading reading);
void estimator_add_condition(struct estimator *estimator, enum condition condition,
                             struct reading reading);
/* A promise that everything that began before this time has been added. */
void estimator_advance(struct estimator *estimator, int64_t complete_until_ns);

struct device_fit estimator_finish(struct estimator *estimator);
void estimator_free(struct estimator *estimator);
