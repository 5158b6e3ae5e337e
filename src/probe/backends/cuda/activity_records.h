/* Turns CUPTI's activity records into messages. */
#pragma once

#include <cupti.h>

/* Returns the end time of the work, or 0 if the record is not timed work. */
int64_t record_send(const CUpti_Activity *record);
