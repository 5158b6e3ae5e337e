/* Writes the files of a folder of results. Each is renamed into place once it is complete. */
#pragma once

#include "bench/results/chart.h"
#include "bench/results/results.h"
#include "export/output_file.h"

bool results_make_folder(const char *folder, struct error *error);
void results_write_chart(const char *folder, const char *name, const struct chart *chart,
                         struct error *error);
void results_write_table(const char *folder, const char *name, const struct table *table,
                         struct error *error);
/* Writes the results as JSON, CSV and Markdown. */
void results_write(const char *folder, const struct results *results, struct error *error);
/* Writes the results to the first unused results-N.json, and returns its path. */
char *results_write_backup(const char *folder, const struct results *results, struct error *error);
/* Renames the recording to BENCHMARK.erg, and an earlier one to BENCHMARK-N.erg. */
void results_move_recording(const char *folder, const char *benchmark, const char *recording,
                            struct error *error);
