/* The thread that refreshes the figures, so that keys answer during a fit. */
#pragma once

#include "top/figures/watcher.h"

struct refresher;

/* What has happened since the last call of refresher_news(). */
struct news {
    struct snapshot *snapshot; /* the caller takes it; NULL if there is no new one */
    struct run_status status;
    bool is_behind;       /* no refresh has answered the latest query yet */
    double fraction_done; /* of the fit that is under way, or NaN */
};

/* The thread takes the watcher, and writes a byte to `wake_fd` whenever there is news. */
struct refresher *refresher_start(struct watcher watcher, struct query query, int64_t interval_ns,
                                  int wake_fd, struct error *error);
/* A changed query abandons any fit of another window, and is answered without waiting. */
void refresher_ask(struct refresher *refresher, struct query query);
struct news refresher_news(struct refresher *refresher);
/* Returns false if the thread is still in a part of the fit that cannot be abandoned. The process
 * must then end with _exit(). */
bool refresher_stop(struct refresher *refresher);
