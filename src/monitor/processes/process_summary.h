/* The part of the closing summary about the GPUs' processes. */
#pragma once

#include <stdio.h>

#include "base/diagnostics/diagnostics.h"
#include "monitor/state.h"

/* Prints nothing if no process was seen. */
void process_summary_print(const struct monitor_state *state, FILE *out);
void process_summary_to_json(const struct monitor_state *state, json_t *summary);
void process_summary_check(const struct monitor_state *state, struct diagnostics *notes);
