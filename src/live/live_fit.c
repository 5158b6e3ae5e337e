#include "live/live_fit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "base/os/local_socket.h"
#include "live/follower.h"
#include "monitor/prometheus/http.h"

#define PERIOD_NS (3 * NS_PER_S)
#define START_DELAY_NS (10 * NS_PER_S) /* a briefer run is as quick to fit when it is looked at */
#define MAX_OPENING_SHARE 0.02         /* of a core */
#define LOWEST_PRIORITY 19
#define FIRST_RESTART_PAUSE_NS (250 * NS_PER_MS) /* it doubles with each quick failure */
#define QUICK_FAILURE_NS (60 * NS_PER_S)
#define MAX_FAILURES 4 /* in a row */

/* What the process tells the recorder once it is ready. */
struct outcome {
    struct error error;
    char url[sizeof((struct live_fit *)NULL)->url];
};

struct keeper {
    struct live_fit_options options;
    pid_t recorder_pid;
    const atomic_bool *stops;
    int outcome_fd;         /* or -1 after the first start */
    struct http *http;      /* or NULL */
    int64_t counts_from_ns; /* or 0 for the start of the run */
};

static void end_with_parent(pid_t parent_pid, const char *own_name)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent_pid)
        _exit(0);
    prctl(PR_SET_NAME, own_name);
}

/* The program's pipes must close when the program closes them, and its signals are not for us. Like
 * the recorder, the keeper holds on to stderr. */
static void detach(const struct keeper *keeper)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    signal(SIGCHLD, SIG_DFL); /* an ignored one would not be sent */
    end_with_parent(keeper->recorder_pid, "ergtrace-keeper");
    int null_fd = open("/dev/null", O_RDWR);
    dup2(null_fd, STDIN_FILENO);
    dup2(null_fd, STDOUT_FILENO);
    for (int fd = STDERR_FILENO + 1, end = (int)MIN(sysconf(_SC_OPEN_MAX), 4096); fd < end; fd++)
        if (fd != keeper->outcome_fd)
            close(fd);
}

/* A host's recorders share one cache, which one of them keeps. Another user who holds the name
 * must not stop the fit. */
static bool takes_lease(const struct follower *follower, int *lease_fd)
{
    struct stat folder = {0};
    if (*lease_fd >= 0 || stat(follower->folder, &folder) != 0)
        return *lease_fd >= 0;
    char *name =
        new_string("ergtrace.fit.%u.%" PRIx64 ".%" PRIx64, getuid(), (uint64_t)folder.st_ino,
                   hash_bytes(follower->host, strlen(follower->host)));
    *lease_fd = local_socket_listen(name);
    bool may_fit = *lease_fd >= 0 || !local_socket_is_trusted(name, 1);
    free(name);
    return may_fit;
}

static void print_counters(void *context, FILE *out)
{
    struct follower *follower = context;
    pthread_mutex_lock(&follower->lock);
    run_counters_print(follower->counters, out);
    pthread_mutex_unlock(&follower->lock);
}

static void send_outcome(const struct keeper *keeper, const struct outcome *outcome)
{
    bool failed =
        keeper->outcome_fd >= 0 && write(keeper->outcome_fd, outcome, sizeof *outcome) < 0;
    if (failed || error_is_set(&outcome->error))
        _exit(1);
}

static void serve(const struct keeper *keeper, struct follower *follower)
{
    struct outcome outcome = {{""}};
    follower->counters = run_counters_create();
    if (http_serve(keeper->http, (struct http_page){print_counters, follower}, &outcome.error))
        snprintf(outcome.url, sizeof outcome.url, "%s", http_url(keeper->http));
    send_outcome(keeper, &outcome);
}

/* Someone waits for the counters, so only a fit without them yields to all other work. */
static _Noreturn void follow(const struct keeper *keeper, pid_t keeper_pid)
{
    const struct live_fit_options *options = &keeper->options;
    end_with_parent(keeper_pid, "ergtrace-fit");
    dup2(STDOUT_FILENO, STDERR_FILENO);
    struct follower follower = {options->folder, keeper->recorder_pid,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .counted_until_ns = keeper->counts_from_ns, .host = options->host};
    if (options->prometheus)
        serve(keeper, &follower);
    else
        setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
    close(keeper->outcome_fd);
    clock_sleep_ns(options->prometheus ? START_DELAY_NS / 2 : START_DELAY_NS);
    for (int lease_fd = -1;;) {
        int64_t pause_ns = START_DELAY_NS;
        const char *leased = follower.folder;
        if (takes_lease(&follower, &lease_fd) || options->prometheus)
            pause_ns =
                MAX(PERIOD_NS, (int64_t)((double)follower_update(&follower) / MAX_OPENING_SHARE));
        if (lease_fd >= 0 && follower.folder != leased) {
            close(lease_fd);
            lease_fd = -1;
        }
        if (lease_fd >= 0)
            local_socket_dismiss_callers(lease_fd);
        clock_sleep_ns(pause_ns);
    }
}

/* Waits for a fit to end, or for live_fit_stop(). NULL is no timeout. */
static void await_signal(const struct timespec *timeout)
{
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGCONT);
    sigtimedwait(&awaited, NULL, timeout);
}

/* Returns when the fit has ended, or could not start. */
static void run_fit(struct keeper *keeper)
{
    pid_t keeper_pid = getpid(), pid = fork();
    if (pid == 0)
        follow(keeper, keeper_pid);
    close(keeper->outcome_fd);
    keeper->outcome_fd = -1;
    while (pid > 0 && waitpid(pid, NULL, WNOHANG) == 0) {
        if (*keeper->stops)
            kill(pid, SIGKILL);
        await_signal(NULL);
    }
}

static void pause_keeper(const struct keeper *keeper, int64_t pause_ns)
{
    for (int64_t until_ns = clock_now_ns() + pause_ns; pause_ns > 0 && !*keeper->stops;
         pause_ns = until_ns - clock_now_ns()) {
        struct timespec timeout = ns_to_timespec(pause_ns);
        await_signal(&timeout);
    }
}

static void tell_of_end(void (*tell)(const char *), const char *cause, bool had_metrics)
{
    char *message = new_string(
        "%s, and is not started again; see dmesg for a lack of memory. The recording goes on, %s",
        cause, had_metrics ? "without its metrics" : "but a look at it takes longer");
    tell(message);
    free(message);
}

static void give_up(const struct keeper *keeper)
{
    if (keeper->http)
        http_close(keeper->http);
    tell_of_end(keeper->options.tell, "ergtrace-fit keeps failing", keeper->http != NULL);
}

static _Noreturn void keep(struct keeper keeper)
{
    detach(&keeper);
    struct outcome outcome = {{""}};
    if (keeper.options.prometheus &&
        !(keeper.http = http_listen(keeper.options.prometheus, &outcome.error)))
        send_outcome(&keeper, &outcome);
    for (int failures = 0; !*keeper.stops;) {
        int64_t began_ns = clock_now_ns();
        run_fit(&keeper);
        failures = clock_now_ns() - began_ns < QUICK_FAILURE_NS ? failures + 1 : 1;
        if (failures == MAX_FAILURES && !*keeper.stops) {
            give_up(&keeper);
            break;
        }
        /* The next counters start at zero, and rate() would take any of the past for a burst. */
        keeper.counts_from_ns = clock_now_ns();
        pause_keeper(&keeper, FIRST_RESTART_PAUSE_NS << (failures - 1));
    }
    _exit(0);
}

bool live_fit_start(struct live_fit *fit, struct live_fit_options options, struct error *error)
{
    void *shared =
        mmap(NULL, sizeof *fit->stops, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    *fit = (struct live_fit){.stops = shared == MAP_FAILED ? NULL : shared, .tell = options.tell};
    int ends[2] = {-1, -1};
    pid_t recorder_pid = getpid(), pid = fit->stops && pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        keep((struct keeper){options, recorder_pid, fit->stops, ends[1]});
    fit->keeper_pid = MAX(pid, 0);
    close(ends[1]);
    struct outcome outcome = {{""}};
    if (options.prometheus && read(ends[0], &outcome, sizeof outcome) != sizeof outcome)
        error_set(&outcome.error, "no process could start to serve the metrics; raise `ulimit -u`");
    close(ends[0]);
    memcpy(fit->url, outcome.url, sizeof fit->url);
    if (!error_is_set(&outcome.error))
        return true;
    live_fit_stop(fit);
    return error_set(error, "%s", outcome.error.message);
}

void live_fit_watch(struct live_fit *fit)
{
    int status;
    if (!fit->keeper_pid || waitpid(fit->keeper_pid, &status, WNOHANG) != fit->keeper_pid)
        return;
    fit->keeper_pid = 0;
    if (WIFSIGNALED(status))
        tell_of_end(fit->tell, "ergtrace-keeper was killed", *fit->url != '\0');
}

/* The keeper ends the fit itself, so that no orphan is left to write to the cache. SIGCONT wakes it
 * even if it was stopped. */
void live_fit_stop(struct live_fit *fit)
{
    if (!fit->stops)
        return;
    *fit->stops = true;
    if (fit->keeper_pid && kill(fit->keeper_pid, SIGCONT) == 0)
        TEMP_FAILURE_RETRY(waitpid(fit->keeper_pid, NULL, 0));
    munmap(fit->stops, sizeof *fit->stops);
    *fit = (struct live_fit){0};
}
