/* The view on a terminal. It is redrawn in place and changes no mode, so that it leaves nothing to
 * restore, whatever ends the monitor. */
#pragma once

#include "monitor/state.h"

struct live_view {
    int lines; /* of the last frame */
};

/* One frame, for a terminal on stdout. After state_update_stats(). */
void live_view_print(struct live_view *live, const struct monitor_state *state, FILE *out);
