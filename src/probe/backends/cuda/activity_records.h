/* Turns CUPTI's activity records into messages. */
#pragma once

#include <cupti.h>

/* Returns when the work ended, or 0 for a record that is no timed work. */
int64_t record_send(const CUpti_Activity *record);
