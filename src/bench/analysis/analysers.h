/* Each benchmark's analysis, which turns its recording and journal into results. */
#pragma once

#include "bench/analysis/add_results.h"

typedef void analyser(struct bench_analysis *analysis);

analyser analyse_idle, analyse_hammers, analyse_matrix, analyse_sensor, analyse_transitions,
    analyse_models, analyse_commands;
