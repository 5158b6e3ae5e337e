/* The packed results of one host over a range of time. Those of adjacent ranges add up. */
#pragma once

#include "attribute/analysis_sums.h"

/* Surveys and fits a range, and packs the results. */
byte_vec range_sums_fit(struct recording *recording, struct trace_host *host, struct span range,
                        struct histories *histories, struct progress progress);

/* Prepares a host that has only its metadata for range_sums_add(). */
void range_sums_begin(struct host_analysis *host);
/* Adds the next range. Returns false if its sensors have other roles than the earlier ones. */
bool range_sums_add(const byte_vec *packed, struct analysis *whole, struct host_analysis *host);

/* Packs the sum of two adjacent ranges, and retires its briefest regions if it has too many. The
 * result is empty if they do not add up. */
byte_vec range_sums_join(struct recording *recording, struct trace_host *host,
                         const byte_vec *earlier, const byte_vec *later);
