/* Standalone mode: Kokkos loads the probe without `ergtrace record`, and the probe starts a
 * recorder. */
#pragma once

#include <stdbool.h>

/* On failure it prints the reason to stderr. */
bool standalone_start(void);
/* Asks the recorder to print its summary, and waits for it. */
void standalone_finish(void);
