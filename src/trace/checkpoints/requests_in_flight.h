/* The requests that have begun and not ended, in bounded memory. */
#pragma once

#include "base/intern.h"
#include "trace/marks.h"

struct request_life {
    int64_t first_ns, last_ns;    /* of its marks, other than its end */
    int64_t arrived_ns, ended_ns; /* or 0 */
    bool has_kept_tenant;
};

struct requests_in_flight {
    struct intern ids;
    VEC(struct request_life) lives;
};

/* Returns the index of the request that a mark with this name and value is about. */
uint32_t requests_find(struct requests_in_flight *requests, enum mark_kind kind, const char *name,
                       uint64_t value);
void requests_add_mark(struct requests_in_flight *requests, uint32_t index, enum mark_kind kind,
                       int64_t t_ns);
/* Forgets the requests that have ended or fallen silent, which changes the indices. Returns the
 * time of the first mark of those in flight, or TIME_MAX_NS. */
int64_t requests_retire(struct requests_in_flight *requests, int64_t now_ns);
/* Whether a checkpoint needs this arrival or tenant. Call it once for each, after retiring. */
bool requests_need_mark(struct requests_in_flight *requests, enum mark_kind kind, const char *name,
                        struct mark mark);
void requests_free(struct requests_in_flight *requests);
