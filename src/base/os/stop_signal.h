/* The signals that ask the monitor to finish. */
#pragma once

#include <stdint.h>

/* Also makes a closed pipe and a file that is too large errors, rather than signals. */
void stop_listen(void);
/* When the first of them came, or 0. */
int64_t stop_asked_ns(void);
