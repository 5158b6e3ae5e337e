/* A dip shows how the program responds to a lower SM clock. While the program is held, a load of
 * our own exceeds the power limit, so the GPU lowers its clock. The program's next launches run at
 * that clock, and markers between them record it. No setting is changed. */
#pragma once

#include "base/clock.h"
#include "probe/backends/cuda/interpose/launch.h"

/* Markers follow a load for this long. An H100 has regained its clock by then. */
#define DIP_MARKED_NS (200 * NS_PER_MS)
#define MAX_LOAD_NS (150 * NS_PER_MS)

/* False once the load has failed or has had no effect, or if --replay-skip names it. */
bool dip_is_possible(void);
/* Call it with the gate closed and the device idle. */
void dip_run_load(void);
/* Whether the program's launches still need markers. */
bool dip_is_recovering(void);
/* May put a marker ahead of a launch, which usually takes this long. */
void dip_mark(const struct launch_call *call, int64_t usual_ns);
/* For the end of a context, or a forked child. It takes no lock. */
void dip_stop_markers(void);
