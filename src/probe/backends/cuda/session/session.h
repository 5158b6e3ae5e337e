/* Attaches CUPTI for each stretch of tracing, and detaches it in between. After session_open(),
 * only the control thread calls these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Finds CUPTI. It attaches only if tracing is on, or waits for --delay. */
void session_open(int driver_version);
/* Whether launches get timestamps whenever tracing is on. Any thread may ask. */
bool session_is_usable(void);
/* Follows the recorder's requests, and flushes. Returns when it is next due. */
int64_t session_serve(void);
/* Stops tracing for good, after a failure outside CUPTI. */
void session_fail(const char *reason);
/* Flushes by force, and stops for good. For a profiler, it also releases all of CUPTI. */
void session_close(bool for_profiler);
/* Tells the recorder of a failure to attach, if the program misses something by it. */
void session_report_failure(void);
