/* Samples the sensors at a fixed rate, without running a program.
 *
 *     sampler's threads --> queue --> state --> log, live view, metrics, summary
 *                       +-> usage queue --> each GPU's ledger (processes/)
 *     scraper's thread (work/) -----> its ledger (tokens/)
 *
 * The calling thread does everything after the queue, a few times a second; the metrics thread also
 * reads the state. So no disk, pipe or client can delay a poll. */
#pragma once

#include "base/error.h"
#include "monitor/options.h"

/* Runs until the duration is over, a stop signal arrives or the output pipe is closed. */
bool monitor_run(const struct monitor_options *options, struct error *error);
