/* Turns a analysis into the profile's tables. */
#pragma once

#include "attribute/analysis.h"

/* Also sets the run's energy. It needs only the survey. */
void rows_add_sensors(struct profile *profile, const struct analysis *analysis);
/* With their groups, and the bracketed rows. */
void rows_add_kernels(struct profile *profile, const struct analysis *analysis);
/* Processes and hosts. After the kernels, whose bracketed rows it repeats. */
void rows_add_job(struct profile *profile, const struct analysis *analysis);
/* So do these, but for the instances. */
void rows_add_regions(struct profile *profile, struct analysis *analysis);
void rows_add_instances(struct profile *profile, const struct analysis *analysis);
void rows_add_callpaths(struct profile *profile, const struct analysis *analysis);
void rows_add_lines(struct profile *profile, const struct analysis *analysis);
bool analysis_has_callpaths(const struct analysis *analysis);

const char *basis_name(enum basis basis);
const char *kernel_kind_name(const struct kernel_count *count);

/* For qsort on rows: the most energy first, or without that the most time. */
int tally_compare(const void *a, const void *b);
/* "gpu0", with as much more as it takes to be unique: as a new string, and as the profile's. */
char *analysis_name_sensor(const struct analysis *analysis, const struct host_analysis *host,
                           const struct sensor_stats *sensor);
const char *analysis_sensor_name(struct profile *profile, const struct analysis *analysis,
                                 const struct host_analysis *host,
                                 const struct sensor_stats *sensor);
