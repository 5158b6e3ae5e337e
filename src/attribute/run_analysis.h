/* Surveys the sensors of every host, and then attributes their energy. */
#pragma once

#include "attribute/analysis_sums.h"

/* `analysis` must be newly created. Stops at the deadline in its options. */
enum analysis_extent run_analysis(struct analysis *analysis);
