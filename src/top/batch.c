/* The loop of `top` without a terminal: a frame of text or of JSON lines for each new window. */
#include <math.h>
#include <unistd.h>

#include "base/os/stop_signal.h"
#include "top/draw/frame.h"
#include "top/draw/header.h"
#include "top/figures/pace.h"
#include "top/json_lines.h"
#include "top/top.h"

#define PLAIN_WIDTH 120
#define MAX_FAILED_REFRESHES                                                                       \
    5 /* in a row; a recorder that replaces its files causes one or two                            \
       */
#define SLEEP_STEP_NS (100 * NS_PER_MS)

static void print_frame(const struct top_options *options, const struct snapshot *snapshot,
                        const struct run_status *status, bool is_first)
{
    struct screen screen = screen_of(stdout);
    screen.plain = true;
    screen.height = INT32_MAX;
    screen.width = isatty(STDOUT_FILENO) ? screen.width : PLAIN_WIDTH;
    if (!options->json_lines) {
        fputs(is_first ? "" : "\n", stdout);
        header_print_status(&screen, snapshot, (struct query){0},
                            &(struct news){.status = *status});
        header_print_totals(&screen, snapshot);
    }
    unsigned topics = 0;
    VEC_EACH (tab, &options->tabs) {
        struct top_view view = top_first_view(options, *tab, status);
        if (options->json_lines) {
            top_print_json_lines(stdout, snapshot, &view, status->state, options->max_rows);
        } else {
            print_line(&screen, NULL, "");
            frame_print_list(&screen, snapshot, &view, options->max_rows);
        }
        topics |= top_tabs[*tab].topics;
        view_free(&view);
    }
    if (!options->json_lines)
        frame_print_notes(&screen, snapshot, topics);
}

static bool goes_on(void *context, double fraction_done)
{
    (void)context;
    (void)fraction_done;
    return !stop_asked_ns();
}

static void sleep_until(int64_t t_ns)
{
    for (int64_t left_ns; !stop_asked_ns() && (left_ns = t_ns - clock_now_ns()) > 0;)
        clock_sleep_ns(MIN(left_ns, SLEEP_STEP_NS));
}

static struct query query_of(const struct top_options *options, const struct run_status *status)
{
    struct top_view view = top_first_view(options, TAB_KERNELS, status);
    struct query query = view.query;
    view_free(&view);
    VEC_EACH (tab, &options->tabs) {
        query.with_requests |= tab_needs_requests(*tab);
        query.with_jobs |= *tab == TAB_JOBS;
    }
    return query;
}

/* Whether no later refresh can differ from this one. */
static bool is_final(const struct top_options *options, const struct run_status *status)
{
    return run_is_over(status) || (options->until_ns && options->until_ns <= status->length_ns);
}

bool top_run_in_batch(const struct top_options *options, struct watcher watcher,
                      struct error *error)
{
    const struct run_status *status = &watcher.status;
    struct query query = query_of(options, status);
    watcher.on_progress = goes_on;
    if (status->state == RUN_WAITING)
        fputs("ergtrace: waiting for the first readings\n", stderr);
    for (size_t frames = 0, failures = 0; !stop_asked_ns();) {
        struct pace pace = pace_start();
        struct snapshot *snapshot = watcher_refresh(&watcher, query);
        if (snapshot)
            print_frame(options, snapshot, status, frames++ == 0);
        snapshot_free(snapshot);
        failures = error_is_set(&status->problem) ? failures + 1 : 0;
        if (failures == MAX_FAILED_REFRESHES)
            error_set(error, "%s", status->problem.message);
        if (error_is_set(error) || fflush(stdout) != 0 ||
            (!failures && is_final(options, status)) ||
            (options->frames && frames == options->frames))
            break;
        sleep_until(pace_next_ns(pace, options->interval_ns));
    }
    watcher_free(&watcher);
    return !error_is_set(error);
}
