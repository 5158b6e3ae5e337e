#pragma once

#include "monitor/watch.h"

/* Prometheus's text format. A value that is unknown is left out. After watch_conclude(). */
void metrics_print(const struct watch *watch, FILE *out);
