/* What a report does with the saved results of `ergtrace bench`. */
#pragma once

#include "attribute/analysis.h"

/* Where the fit of this sensor starts; zeros if nothing is known. */
struct known_response calibrated_response(const struct analysis *analysis,
                                          const struct host_analysis *host,
                                          const struct sensor_stats *sensor);
void calibrated_add_notes(struct profile *profile, const struct analysis *analysis);
/* Gives the regions that declared FLOP and bytes their `roofline_joules`. */
void calibrated_estimate_regions(struct profile *profile, const struct analysis *analysis,
                                 const size_t *row_of_node);
