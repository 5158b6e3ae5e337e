/* The live view on a terminal. It redraws in place and changes no terminal mode, so nothing needs
 * restoring however the monitor ends. */
#pragma once

#include "monitor/state.h"

struct live_view {
    int lines; /* of the last frame */
};

/* Prints one frame, sized for the terminal on stdout. Call state_update_stats() first. */
void live_view_print(struct live_view *live, const struct monitor_state *state, FILE *out);
