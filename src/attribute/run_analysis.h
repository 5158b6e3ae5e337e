/* Surveys the sensors of every host, and then attributes their energy. */
#pragma once

#include "attribute/analysis.h"

/* `analysis` is new. It stops at the deadline of the options. */
enum analysis_extent run_analysis(struct analysis *analysis);
