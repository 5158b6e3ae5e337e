#include "bench/record_workload.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "base/os/stop_signal.h"
#include "bench/recorder_process.h"
#include "bench/select_devices.h"

#define POLL_PERIOD_MS 250

typedef VEC(char) text_buffer;

static char *sensors_option(const struct runner *runner)
{
    char *option = copy_string(runner->sensor_count ? "--sensors=" : "--quiet");
    for (size_t i = 0; i < runner->sensor_count; i++)
        string_append(&option, "%s%s", i ? "," : "", runner->sensors[i]->info.label);
    return option;
}

static string_vec command_for(const struct runner *runner, const struct plan *plan,
                              const char *self)
{
    json_t *json = fields_to_json(plan_fields, plan, json_object());
    char *word = json_dumps(json, JSON_COMPACT), *sensors = sensors_option(runner);
    char *title = new_string("--title=ergtrace bench: %s", plan->benchmark);
    const char *words[] = {self,       "record",          "--quiet", "--alone", sensors,  title,
                           "--output", runner->recording, self,      "bench",   "--plan", word,
                           "--"};
    string_vec command = {0};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        VEC_PUSH(&command, copy_string(words[i]));
    for (char *const *operand = runner->operands; *operand; operand++)
        VEC_PUSH(&command, copy_string(*operand));
    VEC_PUSH(&command, NULL);
    free(word);
    free(sensors);
    free(title);
    json_decref(json);
    return command;
}

/* Returns false at the end of the journal. */
static bool read_journal(struct journal *journal, int fd, text_buffer *unread)
{
    if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, POLL_PERIOD_MS) <= 0)
        return true;
    VEC_RESERVE(unread, unread->count + BUFSIZ);
    ssize_t size = TEMP_FAILURE_RETRY(read(fd, unread->items + unread->count, BUFSIZ));
    unread->count += (size_t)MAX(size, 0);
    for (char *end; (end = memchr(unread->items, '\n', unread->count));) {
        journal_parse_line(journal, unread->items, (size_t)(end - unread->items));
        VEC_DROP_FRONT(unread, (size_t)(end + 1 - unread->items));
    }
    return size > 0;
}

/* The recorder does not sample the memory clock. */
static void read_memory_clocks(const struct runner *runner, struct capture *capture)
{
    for (size_t i = 0; i < runner->sensor_count; i++) {
        struct sample sample = sensor_read_one(runner->sensors[i], CHANNEL_MEMORY_MHZ);
        if (sample.value != NO_VALUE)
            VEC_PUSH(&capture->boards.items[i].channels[CHANNEL_MEMORY_MHZ],
                     (struct reading){sample.t_ns, (double)sample.value});
    }
}

static void supervise(const struct runner *runner, struct bench_analysis *analysis, pid_t pid,
                      int journal_fd)
{
    struct journal *journal = &analysis->journal;
    text_buffer unread = {0};
    for (bool stopping = false; read_journal(journal, journal_fd, &unread);) {
        read_memory_clocks(runner, &analysis->capture);
        if (journal->activity)
            runner->show(analysis->plan->benchmark, journal->activity, journal->fraction_done);
        if (stop_asked_ns() && !stopping)
            kill(pid, SIGTERM);
        stopping = stop_asked_ns();
    }
    VEC_FREE(&unread);
    int status = recorder_process_wait(pid);
    if (stop_asked_ns())
        journal->failure = (struct error){"it was interrupted"};
    if (status != 0)
        error_set(&journal->failure, "the %s benchmark ended with status %d",
                  analysis->plan->benchmark, status);
}

static bool has_measured(const struct journal *journal)
{
    VEC_EACH (trial, &journal->trials)
        if (!text_equal(trial->name, REST_TRIAL))
            return true;
    return false;
}

bool runner_run(const struct runner *runner, struct bench_analysis *analysis)
{
    for (size_t i = 0; i < runner->sensor_count; i++)
        VEC_PUSH(&analysis->capture.boards, (struct board){runner->sensors[i]->info});
    int ends[2];
    char *self = realpath("/proc/self/exe", NULL);
    if (!self || pipe2(ends, O_CLOEXEC) != 0) {
        free(self);
        return error_set(analysis->error, "cannot start the recorder: %s", strerror(errno));
    }
    string_vec command = command_for(runner, analysis->plan, self);
    pid_t pid = recorder_process_start(command.items, ends[1], analysis->error);
    close(ends[1]);
    if (pid > 0)
        supervise(runner, analysis, pid, ends[0]);
    close(ends[0]);
    string_vec_free(&command);
    free(self);
    if (!has_measured(&analysis->journal) && error_is_set(&analysis->journal.failure))
        error_set(analysis->error, "%s", analysis->journal.failure.message);
    return !error_is_set(analysis->error) &&
           capture_load(&analysis->capture, runner->recording, analysis->error);
}
