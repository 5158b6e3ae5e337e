/* Catches SIGINT, SIGTERM and SIGHUP, so that a long-running verb can stop cleanly. */
#pragma once

#include <stdint.h>

/* Installs the handlers. Also ignores SIGPIPE and SIGXFSZ, so that such writes fail with an
 * error. */
void stop_listen(void);
/* The time of the first stop signal, or 0. */
int64_t stop_asked_ns(void);
