/* Turns CUPTI's activity records into messages. */
#pragma once

#include <cupti.h>

#include "probe/device/late_start.h"

/* Returns the end time of the work, or 0 if the record is not timed work. Work is also added to
 * `start`, unless that is NULL. */
int64_t record_send(const CUpti_Activity *record, struct late_start *start);
/* Call this after CUPTI was detached. */
void records_restart_correlations(void);
/* Whether any launch so far was part of a CUDA graph. */
bool records_have_shown_graph(void);
