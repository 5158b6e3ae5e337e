/* Other programs: the user's commands, and the Python package's models. They run untraced, since
 * tracing slows a program that is bound by its launches. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "bench/workload/workloads.h"
#include "ergtrace.h"
#include "trace/ipc/messages.h"

/* Removes an item from a colon-separated environment variable. */
static void remove_from_list(const char *name, char *value, const char *item)
{
    char *kept = NULL;
    for (char *entry; (entry = strsep(&value, ":"));) {
        if (text_equal(entry, item))
            continue;
        if (kept)
            string_append(&kept, ":%s", entry);
        else
            kept = copy_string(entry);
    }
    if (kept)
        setenv(name, kept, true);
    else
        unsetenv(name);
    free(kept);
}

/* Takes the probe out of each variable by which a runtime would load it. */
static void disable_tracing(void)
{
    const char *probe = getenv(ENV_PROBE);
    string_vec settings = {0};
    for (char **setting = environ; probe && *setting; setting++)
        if (strstr(*setting, probe) && !text_starts_with(*setting, ENV_PROBE "="))
            VEC_PUSH(&settings, copy_string(*setting));
    VEC_EACH (setting, &settings) {
        char *value = *setting, *name = strsep(&value, "=");
        remove_from_list(name, value, probe);
    }
    string_vec_free(&settings);
}

void models_workload(const struct plan *plan, char **operands, struct error *error)
{
    (void)operands;
    json_t *json = fields_to_json(plan_fields, plan, json_object());
    char *word = json_dumps(json, JSON_COMPACT);
    disable_tracing();
    execlp(plan->python, plan->python, "-m", "ergtrace._bench", word, NULL);
    error_set(error, "cannot run %s: %s; name a Python that has PyTorch with --python",
              plan->python, strerror(errno));
    free(word);
    json_decref(json);
}

static volatile pid_t running;

/* The recorder forwards SIGTERM only to this process, so pass it on to the command. */
static void forward_and_exit(int number)
{
    if (running > 0)
        kill(running, number);
    signal(number, SIG_DFL);
    raise(number);
}

static void run_command(const struct plan *plan, char **command, struct error *error)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addclose(&actions, JOURNAL_FD);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!plan->show_output)
        posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    pid_t pid;
    int status = 0, failure = posix_spawnp(&pid, command[0], &actions, NULL, command, environ);
    posix_spawn_file_actions_destroy(&actions);
    running = failure ? 0 : pid;
    if (failure)
        error_set(error, "cannot run %s: %s", command[0], strerror(failure));
    else if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) != pid || status != 0)
        error_set(error, "%s ended with %s %d, so that run is left out%s", command[0],
                  WIFSIGNALED(status) ? "signal" : "status",
                  WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
                  plan->show_output ? "" : "; --show-output shows what it printed");
    running = 0;
}

/* The trial's name is the command's number. */
static void time_command(const struct plan *plan, char **command, size_t number,
                         struct error *error)
{
    char *name = new_string("%zu", number);
    sleep_trial(REST_TRIAL, plan->rest_s);
    ergtrace_region_begin(command[0]);
    struct trial trial = trial_begin(name);
    run_command(plan, command, error);
    trial_tick(&trial);
    ergtrace_region_end();
    trial.steps = 1;
    if (!error_is_set(error))
        journal_send_trial(&trial);
    VEC_FREE(&trial.ticks_ns);
    free(name);
}

/* Runs the commands round-robin, so that drift affects all alike. */
void commands_workload(const struct plan *plan, char **operands, struct error *error)
{
    VEC(char **) commands = {0};
    VEC_PUSH(&commands, operands);
    for (char **word = operands; *word; word++)
        if (text_equal(*word, BETWEEN_COMMANDS)) {
            *word = NULL;
            VEC_PUSH(&commands, word + 1);
        }
    sleep_trial(REST_TRIAL, 0); /* loads the probe here before its variables are removed */
    disable_tracing();
    unsetenv(ENV_PROBE);
    sigaction(SIGTERM, &(struct sigaction){.sa_handler = forward_and_exit}, NULL);
    size_t turns = commands.count * (size_t)(plan->warmups + plan->repeats);
    for (size_t turn = 0; turn < turns && !error_is_set(error); turn++) {
        char **command = commands.items[turn % commands.count];
        if (!command[0])
            break;
        journal_send_progress(command[0], (double)turn / (double)turns);
        if (turn / commands.count < (size_t)plan->warmups)
            run_command(plan, command, error);
        else
            time_command(plan, command, turn % commands.count, error);
    }
    sleep_trial(REST_TRIAL, plan->rest_s);
    VEC_FREE(&commands);
}
