/* Feeds each GPU's ledger with the readings of its use, and with its energy at their times. */
#pragma once

#include "monitor/processes/usage_queue.h"
#include "monitor/state.h"

/* Call it after each state_add_poll(). */
void tracker_add_poll(struct monitor_state *state, struct usage_queue *queue);
/* Call it once the sampler has stopped and the state's statistics are final. */
void tracker_end(struct monitor_state *state, struct usage_queue *queue, int64_t end_ns);
