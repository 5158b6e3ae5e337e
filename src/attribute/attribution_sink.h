/* The sink that counts a host's launches, and feeds them and the readings to the estimators. */
#pragma once

#include "attribute/analysis_sums.h"

/* The host must have been surveyed, and `analysis` must hold no other host's sums. Returns false if
 * the deadline passed. */
bool attribute_host(struct analysis *analysis, struct host_analysis *host);
