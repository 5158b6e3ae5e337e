/* One step of the fit can outlast its deadline by far. So the totals are put into words first, and
 * a signal handler prints them if the fit has to be abandoned. */
#include "cli/record/record_summary.h"

#include <stdatomic.h>
#include <unistd.h>

#include "advise/print.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "record/command_line.h"
#include "record/keyboard_signal.h"
#include "report/cost/run_cost.h"
#include "report/profile_build.h"
#include "report/registry.h"
#include "report/render.h"
#include "report/serving/serving_build.h"

#define SUMMARY_ROWS 15
#define FIT_TIME_NS (3 * NS_PER_S)
#define ADVICE_TIME_NS NS_PER_S
#define WATCHDOG_S 5
#define MIN_PROGRESS_NS NS_PER_MS /* of CPU time, in one period of the watchdog */
/* A job holds all its hosts while one rank adds up their readings. */
#define JOB_TOTALS_TIME_NS (60 * NS_PER_S)
#define TOO_LONG "This run is too long to fit right away. "

struct tariff_options record_summary_tariff;
static struct tariff tariff;

/* For the signal handler. */
static struct {
    struct record_outcome outcome;
    char *hint;
    const char *_Atomic totals; /* NULL until they are known, and empty once they are printed */
    int64_t cpu_ns;
    bool on_terminal;
} summary;

static void write_text(const char *text)
{
    ssize_t ignored = write(STDERR_FILENO, text, strlen(text));
    (void)ignored;
}

static bool is_working(void)
{
    int64_t earlier_ns = summary.cpu_ns;
    summary.cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    return summary.cpu_ns - earlier_ns > MIN_PROGRESS_NS;
}

static void abandon(int signal)
{
    const char *totals = summary.totals;
    /* Only a file system that hangs keeps us from the totals. */
    if (signal == SIGALRM && !totals && is_working()) {
        alarm(WATCHDOG_S);
        return;
    }
    write_text(summary.on_terminal ? "\r\033[K" : "");
    write_text(totals ? totals : "");
    if (signal == SIGALRM)
        write_text(totals ? TOO_LONG : "The recording cannot be read right now. ");
    write_text(summary.hint);
    if (signal_is_from_keyboard(signal))
        keyboard_signal_die(signal);
    if (summary.outcome.keyboard_signal)
        keyboard_signal_die(summary.outcome.keyboard_signal);
    _exit(summary.outcome.exit_status);
}

static void guard(void)
{
    const int signals[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGALRM};
    struct sigaction action = {.sa_handler = abandon, .sa_flags = SA_RESTART};
    sigemptyset(&action.sa_mask);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&action.sa_mask, signals[i]);
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        if (signals[i] != SIGALRM && signal_is_ignored(signals[i]))
            continue;
        signal(signals[i], SIG_IGN); /* discards one that was meant for the program */
        sigaction(signals[i], &action, NULL);
    }
    summary.cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
    sigprocmask(SIG_UNBLOCK, &action.sa_mask, NULL);
    alarm(WATCHDOG_S);
}

/* Frees the profile, and returns a new string. */
static char *render(struct profile *profile, const struct advice *advice)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    run_cost_apply(profile, &tariff);
    if (out) {
        fputc('\n', out);
        render_summary(out, (const struct view *[]){&kernel_view, &region_view, NULL}, profile,
                       (struct render_options){SUMMARY_ROWS});
        fputc('\n', out);
        advice_print_summary(out, advice);
        fclose(out);
    }
    profile_free(profile);
    return text ? text : copy_string("");
}

/* Also gives the figures of a server that need no fit. */
static char *render_totals(struct recording *recording, struct serving *serving)
{
    bool of_job = recording->hosts.count > 1;
    struct analysis_options limits = {
        .deadline_ns = of_job ? clock_now_ns() + JOB_TOTALS_TIME_NS : 0, .only_totals = true};
    struct profile *profile = profile_build(recording, &limits);
    limits.deadline_ns = clock_now_ns() + FIT_TIME_NS;
    serving_build(profile, recording, &limits);
    *serving = profile->serving;
    return render(profile, &(struct advice){0});
}

/* Returns NULL if the fit did not end in time. */
static char *render_fit(struct recording *recording, const struct serving *unfitted,
                        struct advice *advice)
{
    struct progress_line line;
    struct analysis_options limits = {.deadline_ns = clock_now_ns() + FIT_TIME_NS,
                                      .progress = progress_line_start(&line, "fitting"),
                                      .without_symbols = true};
    struct profile *profile = profile_load(recording, &limits);
    progress_line_end(&line);
    if (!profile->serving.present)
        profile->serving = *unfitted;
    if (profile->extent != EXTENT_WHOLE) {
        profile_free(profile);
        return NULL;
    }
    advice_find(advice, recording, profile,
                &(struct analysis_options){.deadline_ns = clock_now_ns() + ADVICE_TIME_NS,
                                           .without_symbols = true},
                0);
    return render(profile, advice);
}

static void print_hints(const struct record_options *options, bool has_requests)
{
    fputs(summary.hint, stderr);
    if (has_requests)
        fputs("Add --by request for the requests.\n", stderr);
    if (options->torch && !text_equal(options->torch, "steps") && !options->regions_only)
        fputs("Add --by module for the modules.\n", stderr);
    if (options->callpaths || options->cpu_sampling)
        fputs("Add --by callpath for the call paths.\n", stderr);
    if (options->api)
        fputs("Add --by api for the calls.\n", stderr);
    if (options->pc_sampling)
        fputs("Add --by line for the source lines.\n", stderr);
}

void record_summary_print(const struct record_options *options,
                          const struct record_outcome *outcome)
{
    char *printable = text_printable(outcome->folder);
    char *quoted = command_line_quote((char *[]){printable, NULL});
    summary.hint = new_string("For every kernel: ergtrace report %s\n", quoted);
    free(printable);
    summary.outcome = *outcome;
    summary.on_terminal = isatty(STDERR_FILENO);
    guard();

    struct error error = {""}, tariff_error = {""};
    if (!tariff_load(&tariff, record_summary_tariff, &tariff_error))
        tell(tariff_error.message);
    struct recording *recording = recording_open(outcome->folder, &error);
    if (!recording) {
        alarm(0);
        tell(error.message);
        free(quoted);
        return;
    }
    struct serving serving;
    char *totals = render_totals(recording, &serving);
    alarm(WATCHDOG_S);
    summary.totals = totals;
    struct advice advice = {0};
    char *fit = render_fit(recording, &serving, &advice);
    alarm(0);
    summary.totals = "";
    fprintf(stderr, "%s%s", fit ? fit : totals, fit ? "" : TOO_LONG);
    print_hints(options, serving.present);
    if (advice.rows.count)
        fprintf(stderr, "For the evidence and the remedies: ergtrace advise %s\n", quoted);
    advice_free(&advice);
    free(quoted);
    free(fit);
    free(totals);
    recording_close(recording);
}
