/* The ranks of a job, and whether a host's recorders ran to the end. */
#pragma once

#include "trace/reader.h"

typedef VEC(int64_t) rank_vec;

enum host_status {
    HOST_COMPLETE,
    HOST_CUT_OFF, /* some of its recorders did not finish */
    HOST_LOST,    /* none did */
    HOST_RUNNING,
};

enum host_status host_status(const struct recording *recording, const struct trace_host *host);

/* Each gives a new string such as "0-3,8", and sorts the ranks. RANK_NONE is left out. */
char *format_ranks(rank_vec *ranks);
/* Formats the ranks below `expected` that are not present. */
char *format_missing_ranks(rank_vec *present, int64_t expected);
