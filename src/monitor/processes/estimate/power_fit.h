/* Fits each process's power at full utilization, from how the GPU's power differs between mixes.
 *
 * Each mix gives one equation: its mean power above idle is the sum of its members' powers, each
 * times its mean utilization. Single windows would be worse than useless. The driver samples which
 * process runs, so their utilizations are noisy, and a fit to noise finds that all powers are
 * equal. The prior is that all processes draw the same, which gives a plain split by utilization.
 */
#pragma once

#include "monitor/processes/estimate/mix.h"

/* Sets `busy_w` and `is_fitted` of the mixes' members. */
void power_fit(const mix_vec *mixes, struct idle_estimate idle);
