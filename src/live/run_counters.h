/* The counters of `record --prometheus`: sums of the reports of adjacent ranges of time. */
#pragma once

#include <stdio.h>

#include "report/profile.h"

/* For each of regions, units of work, tenants and processes. Further ones add up in one series. */
#define MAX_SERIES 200
/* A series that has not grown for this much of the run is dropped, to make room. */
#define MAX_SERIES_IDLE_S 600.0

struct run_counters *run_counters_create(void);
void run_counters_free(struct run_counters *counters);

/* Adds the next range. Its profile has the table of tenants, if there are any. */
void run_counters_add(struct run_counters *counters, const struct profile *profile);
/* In Prometheus's text format. */
void run_counters_print(const struct run_counters *counters, FILE *out);
