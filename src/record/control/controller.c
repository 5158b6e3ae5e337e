#include "record/control/controller.h"

#include "base/os/debug_log.h"
#include "base/os/local_socket.h"
#include "base/text.h"

#define STOP_FLUSH_WAIT_NS (2 * NS_PER_S) /* a kernel that never ends must not fail a stop */
/* A report of a running recording ends where its readings do, and those lag behind the launches. */
#define READINGS_WAIT_NS (250 * NS_PER_MS)

/* The stretch that holds this time, or else the next or the last one. */
static struct span stretch_at(const struct controller *controller, int64_t now_ns)
{
    const struct record_options *options = controller->options;
    if (controller->mode == CONTROL_OFF)
        return (struct span){0, 0};
    if (controller->mode == CONTROL_ON)
        return controller->commanded;
    int64_t from_ns = controller->start_ns + options->delay_ns;
    if (!options->duration_ns)
        return (struct span){from_ns, TIME_MAX_NS};
    int64_t past_ns = now_ns - from_ns - options->duration_ns;
    if (options->every_ns && past_ns >= 0)
        from_ns += (past_ns / options->every_ns + 1) * options->every_ns;
    return (struct span){from_ns, from_ns + options->duration_ns};
}

/* The new marker is there before the old one goes, so a starting process always finds one. */
static void set_marker(struct controller *controller, bool on)
{
    if (controller->marker_fd >= 0 && controller->marks_on == on) {
        local_socket_dismiss_callers(controller->marker_fd);
        return;
    }
    char *name = new_string("%s%s", controller->server->socket_name,
                            on ? TRACING_ON_SUFFIX : TRACING_OFF_SUFFIX);
    int fd = local_socket_listen(name);
    free(name);
    if (controller->marker_fd >= 0)
        close(controller->marker_fd);
    controller->marker_fd = fd;
    controller->marks_on = on;
}

/* A scheduled switch has its exact time, since the probes know that in advance. */
static void record_switch(struct controller *controller, struct span stretch, int64_t now_ns)
{
    bool is_on = span_contains(stretch, now_ns);
    if (is_on == controller->is_off) {
        int64_t t_ns =
            is_on ? MAX(stretch.from_ns, controller->served_ns) : MIN(controller->until_ns, now_ns);
        writer_add_metadata(controller->writer,
                            &(struct metadata){METADATA_SWITCH, .switched = {t_ns, is_on}});
    }
    controller->is_off = !is_on;
    controller->until_ns = stretch.until_ns;
    controller->served_ns = now_ns;
}

static void publish_stretch(struct controller *controller)
{
    const struct record_options *options = controller->options;
    int64_t now_ns = clock_now_ns();
    /* After `start --for`, a periodic schedule goes on. */
    if (controller->mode == CONTROL_ON && now_ns >= controller->commanded.until_ns)
        controller->mode = options->every_ns ? CONTROL_SCHEDULED : CONTROL_OFF;
    struct span stretch = stretch_at(controller, now_ns);
    record_switch(controller, stretch, now_ns);
    controller->reply.tracing = !controller->is_off;
    if (controller->switch_id || options->stopped || options->every_ns)
        set_marker(controller, controller->reply.tracing);
    VEC_EACH (traced, &controller->server->processes)
        traced_process_set_stretch(traced, stretch, controller->server->sink);
}

static const char *fixed_by(const struct record_options *options)
{
    return options->replay_ns ? "--replay" : options->pc_sampling ? "--pc-sampling" : NULL;
}

static void begin_command(struct controller *controller, const struct control_command *command)
{
    DEBUG_LOG("recorder", "command %ld has come", command->id);
    controller->reply = (struct control_reply){command->id};
    const char *option = fixed_by(controller->options);
    bool switches = command->switch_id == command->id;
    if (switches && option) {
        controller->reply.done = controller->reply.refused = true;
        SET_TEXT(controller->reply.problem,
                 "%s must follow the program from its start, so its tracing cannot be switched; "
                 "choose the time with --delay and --duration",
                 option);
        mailbox_reply(controller->mailbox, &controller->reply);
        controller->step = STEP_IDLE;
        return;
    }
    if (command->switch_id != controller->switch_id && !option) {
        int64_t now_ns = clock_now_ns();
        controller->switch_id = command->switch_id;
        controller->mode = command->mode;
        controller->commanded = (struct span){
            now_ns,
            command->duration_ns ? MIN(now_ns + command->duration_ns, TIME_MAX_NS) : TIME_MAX_NS};
    }
    publish_stretch(controller);
    controller->flush_wait_ns = !switches                   ? TIME_MAX_NS
                                : controller->reply.tracing ? 0
                                                            : STOP_FLUSH_WAIT_NS;
    controller->request++;
    controller->step = STEP_AWAIT_PROBES;
}

/* Returns whether all have confirmed. Otherwise the reply names one that has not. */
static bool ask_probes(struct controller *controller)
{
    struct control_reply *reply = &controller->reply;
    const struct traced_process *awaited = NULL;
    VEC_EACH (traced, &controller->server->processes)
        if (!traced_process_ask(traced, controller->request, controller->flush_wait_ns))
            awaited = traced;
    char problem[sizeof reply->problem] = "";
    if (awaited)
        SET_TEXT(problem, "process %d has not confirmed; it may be suspended%s", awaited->pid,
                 controller->flush_wait_ns == TIME_MAX_NS ? ", or its kernels may still run" : "");
    if (!text_equal(problem, reply->problem)) {
        SET_TEXT(reply->problem, "%s", problem);
        mailbox_reply(controller->mailbox, reply);
    }
    return !awaited;
}

static void finish_command(struct controller *controller)
{
    struct control_reply *reply = &controller->reply;
    reply->done = true;
    reply->processes = (int64_t)controller->server->processes.count;
    reply->problem[0] = '\0';
    VEC_EACH (traced, &controller->server->processes) {
        char *failure = reply->tracing ? traced_process_failure(traced) : NULL;
        if (failure)
            SET_TEXT(reply->problem, "process %d cannot be traced: %s", traced->pid, failure);
        free(failure);
    }
    mailbox_reply(controller->mailbox, reply);
    controller->step = STEP_IDLE;
}

static void await_disk(struct controller *controller)
{
    struct async_writer_status backlog = writer_backlog(controller->writer);
    if (!backlog.waiting_bytes) {
        finish_command(controller);
    } else if (!controller->reply.problem[0]) {
        SET_TEXT(controller->reply.problem, "the recorder still waits for the file system");
        mailbox_reply(controller->mailbox, &controller->reply);
    }
}

void controller_open(struct controller *controller, const struct record_options *options,
                     struct probe_server *server, const char *path,
                     const struct job_identity *identity)
{
    *controller = (struct controller){options, server, .mailbox = mailbox_open(path, identity),
                                      .mode = options->stopped ? CONTROL_OFF : CONTROL_SCHEDULED,
                                      .marker_fd = -1};
}

void controller_start(struct controller *controller, struct writer *writer, int64_t start_ns)
{
    controller->writer = writer;
    controller->start_ns = controller->served_ns = controller->until_ns = start_ns;
    struct control_command command;
    if (mailbox_take(controller->mailbox, &command))
        begin_command(controller, &command);
    publish_stretch(controller);
}

bool controller_serve(struct controller *controller)
{
    struct control_command command;
    if (mailbox_take(controller->mailbox, &command))
        begin_command(controller, &command);
    publish_stretch(controller);
    if (controller->step == STEP_AWAIT_DISK) {
        await_disk(controller);
    } else if (controller->step == STEP_AWAIT_READINGS && clock_now_ns() >= controller->due_ns) {
        /* The rings have been drained since the confirmations, unless the writer is congested. */
        if (writer_backlog(controller->writer).waiting_bytes)
            return false;
        controller->step = STEP_AWAIT_DISK;
        return true;
    } else if (controller->step == STEP_AWAIT_PROBES && ask_probes(controller)) {
        controller->step = STEP_AWAIT_READINGS;
        controller->due_ns = clock_now_ns() + READINGS_WAIT_NS;
        if (!controller->flush_wait_ns)
            finish_command(controller);
    }
    return false;
}

void controller_close(struct controller *controller)
{
    mailbox_close(controller->mailbox);
    if (controller->marker_fd >= 0)
        close(controller->marker_fd);
}
