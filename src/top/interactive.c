/* The loop of `top` on a terminal. It only draws and reads keys; another thread fits. */
#include <unistd.h>

#include "base/os/stop_signal.h"
#include "top/draw/frame.h"
#include "top/keys.h"
#include "top/terminal.h"
#include "top/top.h"

#define REDRAW_NS (500 * NS_PER_MS) /* for the age of the figures */
#define BUSY_REDRAW_NS (200 * NS_PER_MS)

struct session {
    struct top_view view;
    struct snapshot *snapshot;
    struct news news;
};

static void take_news(struct session *session, struct refresher *refresher)
{
    struct news *news = &session->news;
    *news = refresher_news(refresher);
    struct snapshot *earlier = session->snapshot, *latest = news->snapshot;
    if (!latest)
        return;
    /* A trend follows windows of one length, as the run goes on. */
    if (earlier && earlier->last_ns == latest->last_ns && news->status.state == RUN_RUNNING &&
        earlier->begin_ns + earlier->window.until_ns <= latest->begin_ns + latest->window.until_ns)
        snapshot_continue_trends(latest, earlier);
    snapshot_free(earlier);
    session->snapshot = latest;
}

static void draw(struct session *session)
{
    char *frame = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&frame, &size);
    if (!out)
        return;
    struct screen screen = screen_of(out);
    frame_draw(&screen, session->snapshot, &session->view, &session->news);
    if (fclose(out) == 0)
        terminal_show(frame, size);
    free(frame);
}

/* Applies all keys that are waiting, so that a held key does not outrun the drawing. Returns false
 * to quit. */
static bool read_keys(struct session *session)
{
    int key = terminal_wait(session->news.is_behind ? BUSY_REDRAW_NS : REDRAW_NS);
    for (; key != KEY_NONE; key = terminal_wait(0))
        if (key == KEY_HANGUP ||
            !keys_apply(&session->view, key, session->snapshot, &session->news.status))
            return false;
    return !stop_asked_ns();
}

bool top_run_on_terminal(const struct top_options *options, struct watcher watcher,
                         struct error *error)
{
    int wake_fd = terminal_open(error);
    if (wake_fd < 0)
        return false;
    struct session session = {top_first_view(options, options->tabs.items[0], &watcher.status)};
    session.view.query.with_power = true;
    struct refresher *refresher =
        refresher_start(watcher, session.view.query, options->interval_ns, wake_fd, error);
    for (bool going = refresher; going; going = read_keys(&session)) {
        refresher_ask(refresher, session.view.query);
        take_news(&session, refresher);
        draw(&session);
    }
    terminal_close();
    if (refresher && !refresher_stop(refresher))
        _exit(0);
    snapshot_free(session.snapshot);
    view_free(&session.view);
    return refresher != NULL;
}
