/* Watches a recording: each refresh opens it again, and makes a snapshot if anything has changed.
 * The figures come from the same profiles as those of `report`. */
#pragma once

#include "attribute/options.h"
#include "top/figures/snapshot.h"

/* The window to show, and what is needed of it. */
struct query {
    int64_t last_ns; /* its length; 0 for all of the run before its end */
    int64_t pin_ns;  /* its end, on the clock of the first host; 0 follows the recording's end */
    bool with_requests, with_power;
    bool with_jobs; /* which needs a fit of its own, unless there are several recordings */
};

enum run_state {
    RUN_WAITING, /* it runs, but has no readings yet */
    RUN_RUNNING,
    RUN_ENDED,
    RUN_KILLED,
};

extern const char *const run_state_labels[];

/* What the latest refresh found. */
struct run_status {
    enum run_state state;
    int64_t begin_ns, length_ns;
    int64_t kept_from_ns; /* from the start; above 0 if the first pieces are gone */
    char command[256];
    struct error problem; /* if it is set, the other members are from an earlier refresh */
};

static inline bool run_is_over(const struct run_status *status)
{
    return status->state == RUN_ENDED || status->state == RUN_KILLED;
}

struct watcher {
    const char *const *paths; /* NULL ends them */
    /* Optional. It is called during a fit, and returns false to abandon that. */
    bool (*on_progress)(void *context, double fraction_done);
    void *context;

    struct run_status status;
    /* Those of the latest snapshot, so that another tab needs no second fit. */
    struct recording *recording;
    struct profile *profile;
    struct analysis_options options;
    struct query query;
    struct span window;
    bool window_is_cut, abandoned;
};

/* Updates the status. Returns NULL if the latest snapshot still answers the query, if there is
 * nothing to show yet, if the fit was abandoned, or if the status has a problem. */
struct snapshot *watcher_refresh(struct watcher *watcher, struct query query);
void watcher_free(struct watcher *watcher);

/* A recorder that has just been started needs a moment to create its files, so this tries again for
 * a short while. It sets the status, and returns false if that still has a problem. */
bool watcher_find_recording(struct watcher *watcher);

static inline bool queries_have_same_fit(struct query a, struct query b)
{
    return a.last_ns == b.last_ns && a.pin_ns == b.pin_ns && a.with_jobs == b.with_jobs;
}
