/* What one window's readings say about its columns' watts, without the prior. */
#pragma once

#include "energy/model/fit_state.h"

/* A Gaussian in information form: the most likely watts x solve H x = b. H may be singular. */
struct likelihood {
    double *information;        /* H: columns x columns */
    double *information_vector; /* b */
};

/* With a lock, it uses the precision of the fit's last step. The model is left as it is. */
struct likelihood likelihood_of(struct fit *fit);
/* Allows for an error with this covariance in the watts that the readings show. */
void likelihood_add_error(struct likelihood *likelihood, const double *covariance, size_t count);
void likelihood_free(struct likelihood *likelihood);
