#include "live/live_fit.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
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

/* What the process tells the recorder once it is ready. */
struct outcome {
    struct error error;
    char url[sizeof((struct live_fit *)NULL)->url];
};

/* The program's pipes must close when the program closes them, and its signals are not for us. */
static void detach(pid_t recorder_pid, int kept_fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != recorder_pid)
        _exit(0);
    prctl(PR_SET_NAME, "ergtrace-fit");
    int null_fd = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(null_fd, fd);
    for (int fd = STDERR_FILENO + 1, end = (int)MIN(sysconf(_SC_OPEN_MAX), 4096); fd < end; fd++)
        if (fd != kept_fd)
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

static struct outcome serve(struct follower *follower, const char *address)
{
    struct outcome outcome = {{""}};
    follower->counters = run_counters_create();
    struct http *http = http_listen(address, &outcome.error);
    if (http && http_serve(http, (struct http_page){print_counters, follower}, &outcome.error))
        snprintf(outcome.url, sizeof outcome.url, "%s", http_url(http));
    return outcome;
}

/* Someone waits for the counters, so only a fit without them yields to all other work. */
static _Noreturn void follow(const struct live_fit_options *options, pid_t recorder_pid,
                             int outcome_fd)
{
    detach(recorder_pid, outcome_fd);
    struct follower follower = {options->folder, recorder_pid, .lock = PTHREAD_MUTEX_INITIALIZER,
                                .host = options->host};
    if (options->prometheus) {
        struct outcome outcome = serve(&follower, options->prometheus);
        if (write(outcome_fd, &outcome, sizeof outcome) < 0 || error_is_set(&outcome.error))
            _exit(1);
    } else {
        setpriority(PRIO_PROCESS, 0, LOWEST_PRIORITY);
    }
    close(outcome_fd);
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

bool live_fit_start(struct live_fit *fit, struct live_fit_options options, struct error *error)
{
    *fit = (struct live_fit){0};
    int ends[2] = {-1, -1};
    pid_t recorder_pid = getpid(), pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        follow(&options, recorder_pid, ends[1]);
    fit->pid = MAX(pid, 0);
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

void live_fit_stop(struct live_fit *fit)
{
    if (fit->pid && kill(fit->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(fit->pid, NULL, 0));
    fit->pid = 0;
}
