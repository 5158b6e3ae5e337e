#include "top/figures/refresher.h"

#include <math.h>
#include <unistd.h>

#include "base/os/thread.h"
#include "top/figures/pace.h"

#define STOP_WAIT_NS (500 * NS_PER_MS)
#define SLOWER_WHEN_OVER 4 /* it then only looks for a new recording at the same path */

struct refresher {
    pthread_t thread;
    struct watcher watcher; /* only the thread uses it */
    int64_t interval_ns;
    int wake_fd;

    pthread_mutex_t lock; /* of all that follows */
    pthread_cond_t changed;
    struct query asked, fitting;
    struct news news;
    bool stopping;
};

static bool queries_are_equal(struct query a, struct query b)
{
    return queries_have_same_fit(a, b) && a.with_requests == b.with_requests;
}

static bool on_progress(void *context, double fraction_done)
{
    struct refresher *refresher = context;
    pthread_mutex_lock(&refresher->lock);
    refresher->news.fraction_done = fraction_done;
    bool wanted =
        !refresher->stopping && queries_have_same_fit(refresher->asked, refresher->fitting);
    pthread_mutex_unlock(&refresher->lock);
    return wanted;
}

static void publish(struct refresher *refresher, struct snapshot *snapshot)
{
    struct news *news = &refresher->news;
    if (snapshot) {
        snapshot_free(news->snapshot);
        news->snapshot = snapshot;
    }
    news->status = refresher->watcher.status;
    news->fraction_done = NAN;
    news->is_behind =
        refresher->watcher.abandoned || !queries_are_equal(refresher->asked, refresher->fitting);
    /* If the pipe is full, the reader wakes anyway. */
    (void)!write(refresher->wake_fd, "", 1);
}

static void *run(void *argument)
{
    struct refresher *refresher = argument;
    thread_unblock_faults();
    pthread_mutex_lock(&refresher->lock);
    while (!refresher->stopping) {
        struct query query = refresher->fitting = refresher->asked;
        pthread_mutex_unlock(&refresher->lock);
        struct pace pace = pace_start();
        struct snapshot *snapshot = watcher_refresh(&refresher->watcher, query);
        int64_t wait_ns = pace_next_ns(pace, refresher->interval_ns) - pace.started_ns;
        bool is_over = run_is_over(&refresher->watcher.status);
        struct timespec next =
            ns_to_timespec(pace.started_ns + (is_over ? SLOWER_WHEN_OVER : 1) * wait_ns);

        pthread_mutex_lock(&refresher->lock);
        publish(refresher, snapshot);
        while (!refresher->stopping && !refresher->news.is_behind &&
               pthread_cond_timedwait(&refresher->changed, &refresher->lock, &next) != ETIMEDOUT) {
        }
    }
    pthread_mutex_unlock(&refresher->lock);
    return NULL;
}

struct refresher *refresher_start(struct watcher watcher, struct query query, int64_t interval_ns,
                                  int wake_fd, struct error *error)
{
    struct refresher *refresher = new_array(1, sizeof *refresher);
    *refresher = (struct refresher){.watcher = watcher,
                                    .interval_ns = interval_ns,
                                    .wake_fd = wake_fd,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .asked = query,
                                    .news = {NULL, watcher.status, true, NAN}};
    refresher->watcher.on_progress = on_progress;
    refresher->watcher.context = refresher;
    monotonic_cond_init(&refresher->changed);
    if (thread_start(&refresher->thread, "refresh", run, refresher))
        return refresher;
    free(refresher);
    error_set(error, "cannot start a thread; `ergtrace top --batch` needs none");
    return NULL;
}

void refresher_ask(struct refresher *refresher, struct query query)
{
    pthread_mutex_lock(&refresher->lock);
    if (!queries_are_equal(refresher->asked, query)) {
        refresher->asked = query;
        refresher->news.is_behind = true;
        pthread_cond_signal(&refresher->changed);
    }
    pthread_mutex_unlock(&refresher->lock);
}

struct news refresher_news(struct refresher *refresher)
{
    pthread_mutex_lock(&refresher->lock);
    struct news news = refresher->news;
    refresher->news.snapshot = NULL;
    pthread_mutex_unlock(&refresher->lock);
    return news;
}

bool refresher_stop(struct refresher *refresher)
{
    pthread_mutex_lock(&refresher->lock);
    refresher->stopping = true;
    pthread_cond_signal(&refresher->changed);
    pthread_mutex_unlock(&refresher->lock);
    struct timespec limit = ns_to_timespec(clock_read_ns(CLOCK_REALTIME) + STOP_WAIT_NS);
    if (pthread_timedjoin_np(refresher->thread, NULL, &limit) != 0)
        return false;
    snapshot_free(refresher->news.snapshot);
    watcher_free(&refresher->watcher);
    free(refresher);
    return true;
}
