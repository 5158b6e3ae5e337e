/* Measures steady-state trials, and summarises their repeats. */
#pragma once

#include "bench/analysis/add_results.h"

/* All but `joules` and `seconds` are of the trial's middle. */
struct trial_row {
    const char *name, *gpu, *unit;
    double start_s, seconds, joules, readings;
    double watts, watts_sd, watts_min, watts_max;
    double idle_watts; /* in the rests before and after */
    double rate, bandwidth, peak_share;
    double per_joule, joules_per_unit, dynamic_joules_per_unit;
    double step_time, steps_per_joule, joules_per_step;
    double temperature, sm_clock, memory_clock, throttled_share, wrong_results;
};

typedef VEC(struct trial_row) trial_row_vec;

/* Measures one trial on the current board. */
struct trial_row trial_measure(const struct bench_analysis *analysis, const struct trial *trial);
/* Adds results, notes, tables and the plot of power for all trials but the rests. */
void trials_measure_all(struct bench_analysis *analysis, trial_row_vec *rows);
/* Whether no earlier row has its name. */
bool trial_row_is_first(const trial_row_vec *rows, const struct trial_row *row);
/* Adds a note if the driver listed another process on the GPU. */
void trials_note_neighbours(struct bench_analysis *analysis);
