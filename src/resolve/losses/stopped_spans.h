/* When tracing was off by the user's choice. Launches, regions and requests are then missing, but
 * the recording is not incomplete. */
#pragma once

#include "base/span.h"
#include "trace/reader.h"

/* Sorted and disjoint. The last one has no end if the file ends while tracing is off. */
span_vec stopped_spans_of_file(const struct trace_file *file);
/* The times at which any of the host's recorders was stopped. */
span_vec stopped_spans_of_host(const struct recording *recording, const struct trace_host *host);
