#include "cli/symbols/symbols.h"

#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/command.h"
#include "resolve/symbols/kept_symbols.h"

#define AFTER_RUN_S 10     /* a job holds its nodes meanwhile */
#define WATCHDOG_S 15      /* one look-up can outlast the deadline */
#define LIVE_RECORDER_S 30 /* a live recorder writes at least every 10 s */

static bool keep_in_own_file(const char *folder, const char *file_name)
{
    struct error error = {""};
    struct symbol_keeper keeper = {clock_now_ns() + AFTER_RUN_S * NS_PER_S};
    struct recording *recording =
        recording_open_files(folder, &(struct file_part){file_name}, 1, &error);
    return recording && !recording->files.items[0].torn &&
           kept_symbols_add(&keeper, recording, 0, &error) && !keeper.timed_out;
}

/* The recorder has blocked the signals that end a program. */
static void become_stoppable(void)
{
    sigset_t none;
    sigemptyset(&none);
    signal(SIGALRM, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(WATCHDOG_S);
}

/* In a child, so that a file that crashes or hangs libdw cannot cost the program's exit status. */
bool symbols_keep_after_run(const char *folder, const char *file_name)
{
    signal(SIGCHLD, SIG_DFL);
    pid_t child = fork();
    if (child == 0) {
        become_stoppable();
        _exit(!keep_in_own_file(folder, file_name));
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

/* A chunk that follows a torn one would be read as a part of it. */
static bool can_append(const struct trace_file *file, struct error *error)
{
    int64_t age_ns = clock_read_ns(CLOCK_REALTIME) - file->modified_ns;
    if (!file->ended && age_ns < LIVE_RECORDER_S * NS_PER_S)
        return error_set(error,
                         "%s may still be being recorded; try again once it has ended, or has not "
                         "changed for %d s",
                         file->path, LIVE_RECORDER_S);
    if (file->torn)
        return error_set(error,
                         "%s was cut off in the middle of a chunk, so nothing can be added to it; "
                         "use `ergtrace export --to html` on this machine instead",
                         file->path);
    return true;
}

static void print_result(const struct symbol_keeper *keeper)
{
    if (!keeper->addresses) {
        puts("This recording has no addresses to look up; they come from `record --callpaths`, "
             "`--cpu-sampling` and `--openmp`.");
        return;
    }
    printf("Addresses: %s. Symbols added: %s. Still missing: %s.\n",
           format_count(keeper->addresses).text, format_count(keeper->added).text,
           format_count(keeper->missing).text);
    for (uint32_t i = 0; i < intern_count(&keeper->disk.problems); i++)
        tell(intern_key(&keeper->disk.problems, i));
}

static int run(char **operands)
{
    struct error error = {""};
    struct recording *recording = recording_open(*operands ? *operands : DEFAULT_RECORDING, &error);
    if (!recording)
        return fail(&error);
    struct symbol_keeper keeper = {0};
    for (uint32_t i = 0; i < recording->files.count; i++)
        if (can_append(&recording->files.items[i], &error))
            kept_symbols_add(&keeper, recording, i, &error);
    if (!error_is_set(&error))
        print_result(&keeper);
    if (keeper.missing)
        error_set(&error,
                  "some symbols are missing; run this where the files that were recorded are");
    stack_resolver_free(&keeper.disk);
    recording_close(recording);
    return error_is_set(&error) ? fail(&error) : 0;
}

const struct command symbols_command = {
    .name = "symbols",
    .summary = "Add the functions and lines of call paths to a recording, for use elsewhere.",
    .usage = "[X.erg]",
    .examples = "  ergtrace symbols solver.erg\n",
    .details =
        "`record` does this by itself. Use this command after `record --no-symbols`, on an older\n"
        "recording, or after installing debug files. It needs the programs and libraries that "
        "were\n"
        "recorded, at the same paths.\n",
    .options = (const struct option_spec[]){{0}},
    .max_operands = 1,
    .run = run,
};
