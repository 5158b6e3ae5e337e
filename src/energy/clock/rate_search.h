/* Finds candidates for the converter's rate in the residuals of a fit without a clock. */
#pragma once

#include "energy/model/fit_state.h"

#define MIN_CLOCK_HZ 150.0
#define MAX_CLOCK_HZ 4500.0

#define MAX_CANDIDATE_RATES 6

struct candidate_rates {
    double hz[MAX_CANDIDATE_RATES]; /* the most likely first */
    size_t count;
};

/* The search uses the fit's residuals and watts as they are now. */
struct rate_search *rate_search_open(const struct fit *fit);
/* A quick look at a few kernels. If one rate stands out, gives it and its harmonic relatives. */
struct candidate_rates rate_search_evident(struct rate_search *search);
/* Goes on with more kernels, and gives the highest peaks. */
struct candidate_rates rate_search_thorough(struct rate_search *search);
void rate_search_close(struct rate_search *search);
