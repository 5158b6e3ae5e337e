/* If the readings cannot tell one response from another, the intervals must allow for both. A small
 * ripple, for example, may come from kernels of similar power, or from a slow sensor. */
#pragma once

#include "energy/model/fit_state.h"

/* Differences in log evidence are divided by this, because the noise model is only approximate. */
#define EVIDENCE_TEMPERATURE 8.0

/* The model to start a rival's fit from. It keeps the chosen one's watts, jitter and noise. */
struct model rival_response_model(const struct model *chosen, const struct response *rival);
/* Refines a rival response, and raises each column's `sd_w` to cover the rival's watts, as far as
 * its evidence supports it. `handicap` is added to the rival's loss. The last step of `chosen` must
 * have used FREE_ALL. */
void rival_response_allow(const struct fit *chosen, const struct response *rival, double handicap,
                          double *sd_w);
