#include "record/control/client.h"

#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "trace/folder.h"
#include "trace/reader.h"

#define POLL_PERIOD_NS (10 * NS_PER_MS)

struct peer {
    char *reply_path;
    struct file_label label;
    struct control_reply reply; /* zeroed until it has answered this command */
    bool ended;
};

struct exchange {
    const struct control_order *order;
    int64_t deadline_ns;
    char *command_path;
    VEC(struct peer) peers;
};

static bool find_peers(struct exchange *exchange, struct control_outcome *outcome,
                       struct error *error)
{
    const char *folder = exchange->order->folder;
    struct recording *recording = recording_open(folder, error);
    if (!recording)
        return false;
    VEC_EACH (file, &recording->files) {
        if (file->recorder.monitored || file->recorder.imported)
            error_set(error, "%s comes from `%s`, and traces no program; use `ergtrace record`",
                      folder, file->recorder.monitored ? "monitor" : "import");
        outcome->killed += !file->ended && !file->running;
        if (!file->running)
            continue;
        const char *name = trace_file_name(file);
        char *own_folder = new_string("%.*s.", (int)(name - file->path), file->path);
        if (!exchange->command_path)
            exchange->command_path = control_command_path(own_folder, name);
        VEC_PUSH(&exchange->peers,
                 (struct peer){control_reply_path(own_folder, name), folder_read_label(name)});
        free(own_folder);
    }
    recording_close(recording);
    if (exchange->peers.count && !error_is_set(error))
        return true;
    return error_set(
        error, "%s %s, so there is nothing to control; `ergtrace report` shows what it holds",
        folder, outcome->killed ? "has lost its recorder, which was killed" : "has ended");
}

/* Commands take turns. Without locks, as on some parallel file systems, the last one wins. */
static bool take_turn(const struct exchange *exchange, int fd, struct error *error)
{
    while (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        if (clock_now_ns() >= exchange->deadline_ns)
            return error_set(error, "another `ergtrace control` still waits for %s; try again",
                             exchange->order->folder);
        clock_sleep_ns(POLL_PERIOD_NS);
    }
    return true;
}

/* Returns the command's ID, or 0. */
static int64_t post(const struct exchange *exchange, int fd, struct error *error)
{
    const struct control_order *order = exchange->order;
    struct control_command command = {0};
    control_command_read(fd, &command);
    command.id = clock_read_ns(CLOCK_REALTIME);
    if (order->switches)
        command = (struct control_command){command.id, command.id, order->mode, order->duration_ns};
    if (control_command_write(fd, &command))
        return command.id;
    error_set(error, "cannot write a command in %s: %s", order->folder, strerror(errno));
    return 0;
}

/* Returns a peer that is not done, or NULL. */
static const struct peer *read_replies(struct exchange *exchange, int64_t id)
{
    VEC_EACH (peer, &exchange->peers) {
        struct control_reply reply;
        if (peer->reply.done || peer->ended)
            continue;
        if (control_reply_read(peer->reply_path, &reply) && reply.id == id)
            peer->reply = reply;
        peer->ended = !peer->reply.done && access(peer->reply_path, F_OK) != 0 && errno == ENOENT;
        if (!peer->reply.done && !peer->ended)
            return peer;
    }
    return NULL;
}

static bool blame(const struct exchange *exchange, const struct peer *peer, const char *before,
                  const char *after, struct error *error)
{
    char *where = exchange->peers.count > 1
                      ? new_string("rank %ld on %s: ", peer->label.rank, peer->label.host)
                      : copy_string("");
    char *text = new_string("%s%s%s%s", before, where,
                            peer->reply.problem[0]
                                ? peer->reply.problem
                                : "the recorder does not answer; it may be suspended or killed",
                            after);
    char *printable = text_printable(text);
    error_set(error, "%s", printable);
    free(printable);
    free(text);
    free(where);
    return false;
}

static bool await_replies(struct exchange *exchange, int64_t id, struct control_outcome *outcome,
                          struct error *error)
{
    for (const struct peer *peer; (peer = read_replies(exchange, id));) {
        if (clock_now_ns() >= exchange->deadline_ns)
            return blame(exchange, peer, "no confirmation in time: ",
                         ". The command stays in force; --timeout waits longer", error);
        clock_sleep_ns(POLL_PERIOD_NS);
    }
    VEC_EACH (peer, &exchange->peers) {
        if (peer->reply.done && peer->reply.problem[0] &&
            (peer->reply.refused || exchange->order->switches))
            return blame(exchange, peer, "", "", error);
        outcome->recorders += peer->reply.done;
        outcome->tracing += peer->reply.tracing;
        outcome->processes += peer->reply.processes;
    }
    return outcome->recorders ||
           error_set(error, "%s took no command: it has just ended, or was moved",
                     exchange->order->folder);
}

bool control_send(const struct control_order *order, struct control_outcome *outcome,
                  struct error *error)
{
    *outcome = (struct control_outcome){0};
    struct exchange exchange = {order};
    int fd = -1;
    if (find_peers(&exchange, outcome, error) &&
        (fd = control_file_open(exchange.command_path)) < 0)
        error_set(error, "cannot control %s: %s; that needs the right to write to the recording",
                  order->folder, strerror(errno));
    exchange.deadline_ns = clock_now_ns() + order->timeout_ns;
    int64_t id = fd >= 0 && take_turn(&exchange, fd, error) ? post(&exchange, fd, error) : 0;
    bool confirmed = id && await_replies(&exchange, id, outcome, error);
    if (fd >= 0)
        close(fd);
    VEC_EACH (peer, &exchange.peers)
        free(peer->reply_path);
    VEC_FREE(&exchange.peers);
    free(exchange.command_path);
    return confirmed;
}
