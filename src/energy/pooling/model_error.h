/* Allowances for what the model leaves out. They widen each kernel's interval. */
#pragma once

#include "energy/pooling/window_stats.h"

/* One kernel's exposure to each source of error, summed over a pool. */
struct error_sources {
    double minor_s;                  /* work without a column or a covariance of its own */
    double overlapped_s;             /* work that overlapped other launches */
    double mismatch_j;               /* the change from scaling to the measured energy */
    double fixed_order_s, blurred_s; /* counted only while the converter's clock is locked */
};

void error_sources_add(struct error_sources *sources, const struct cell_stats *cell, bool locked);
/* One standard deviation. `variance` is that of the kernel's joules in the fit, or 0. */
double model_error_j(const struct kernel_entry *entry, const struct error_sources *sources,
                     double variance, double limit_w);
