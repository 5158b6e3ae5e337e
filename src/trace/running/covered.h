/* How much of a running recording can be reported already. */
#pragma once

#include "trace/reader.h"

/* If a recorder of the host runs, marks the host as running, and moves its end back to the time up
 * to which both its readings and its launches are in the files. */
void host_end_at_covered(struct recording *recording, struct trace_host *host);

/* Sets `early_ns` of the hosts that ended before the others, so that --last leaves them out. */
void hosts_find_early_ends(struct recording *recording);
