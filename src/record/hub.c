#include "record/hub.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/local_socket.h"
#include "record/lineage.h"

bool hub_open(struct hub *hub, struct error *error)
{
    *hub = (struct hub){.context = new_array(1, sizeof *hub->context)};
    snprintf(hub->socket_name, sizeof hub->socket_name, "ergtrace.%d.%" PRIx64, getpid(),
             clock_read_ns(CLOCK_REALTIME));
    struct sockaddr_un address;
    socklen_t length = local_socket_address(&address, hub->socket_name);
    hub->listener_fd = local_socket_listen(hub->socket_name);
    hub->socket_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (hub->socket_fd < 0 || hub->listener_fd < 0 ||
        setsockopt(hub->socket_fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) != 0 ||
        bind(hub->socket_fd, (struct sockaddr *)&address, length) != 0)
        return error_set(error, "cannot open a local socket for the probes: %s", strerror(errno));
    return true;
}

struct call {
    struct hello hello;
    struct ucred sender;
    int ring_fd;
};

static bool receive_call(int socket_fd, struct call *call)
{
    *call = (struct call){.ring_fd = -1};
    _Alignas(
        struct cmsghdr) char control[CMSG_SPACE(sizeof call->sender) + CMSG_SPACE(sizeof(int))];
    struct msghdr message = {.msg_iov = &(struct iovec){&call->hello, sizeof call->hello},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    if (recvmsg(socket_fd, &message, MSG_CMSG_CLOEXEC) < 0)
        return false;
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&message); part; part = CMSG_NXTHDR(&message, part)) {
        if (part->cmsg_type == SCM_CREDENTIALS)
            memcpy(&call->sender, CMSG_DATA(part), sizeof call->sender);
        for (size_t i = 0;
             part->cmsg_type == SCM_RIGHTS && CMSG_LEN((i + 1) * sizeof(int)) <= part->cmsg_len;
             i++) {
            if (call->ring_fd >= 0)
                close(call->ring_fd);
            memcpy(&call->ring_fd, CMSG_DATA(part) + i * sizeof(int), sizeof(int));
        }
    }
    return true;
}

static void close_source(struct hub *hub, size_t index)
{
    source_close(&hub->sources.items[index], hub->context);
    hub->sources.items[index] = hub->sources.items[--hub->sources.count];
}

static void refuse(struct hub *hub)
{
    struct note_metadata note = {clock_now_ns(), "a process was not traced: it ran as another "
                                                 "user, or had the probe of another version"};
    if (!hub->has_refused)
        writer_add_metadata(hub->context->writer, &(struct metadata){METADATA_NOTE, .note = note});
    hub->has_refused = true;
}

static struct source *source_of(struct hub *hub, pid_t pid)
{
    VEC_EACH (source, &hub->sources)
        if (source->pid == pid)
            return source;
    return NULL;
}

static void admit(struct hub *hub, const struct call *call)
{
    if (call->hello.purpose == HELLO_HURRY)
        return;
    /* Anybody on the host can reach an abstract socket. */
    bool ours = call->sender.pid > 0 && call->sender.uid == getuid();
    struct source *known = source_of(hub, call->sender.pid);
    bool is_thread = call->hello.purpose == HELLO_THREAD;
    struct inbox inbox = {0};
    bool populate =
        !hub->hears_every_process && (!is_thread || (known && known->inboxes.count == 1));
    if (!ours || call->hello.version != PROTOCOL_VERSION || (is_thread && !known) ||
        !ring_attach(&inbox.ring, call->ring_fd, populate)) {
        refuse(hub);
        return;
    }
    if (is_thread) {
        VEC_PUSH(&known->inboxes, inbox);
        return;
    }
    if (known)
        close_source(hub, (size_t)(known - hub->sources.items)); /* it called exec */
    struct source source = {.process = hub->process_count++, .pid = call->sender.pid};
    VEC_PUSH(&source.inboxes, inbox);
    source_open(&source, &call->hello, hub->context);
    VEC_PUSH(&hub->sources, source);
}

/* Returns whether it took all that were waiting. */
static bool take_calls(struct hub *hub)
{
    const int most_calls_at_once = 1024;
    for (int i = 0; i < most_calls_at_once; i++) {
        struct call call;
        if (!receive_call(hub->socket_fd, &call))
            return true;
        admit(hub, &call);
        if (call.ring_fd >= 0)
            close(call.ring_fd);
    }
    return false;
}

double hub_serve(struct hub *hub, struct writer *writer)
{
    hub->context->writer = writer;
    /* In this order, no thread of a process that is found to have ended can still be calling. */
    VEC_EACH (source, &hub->sources)
        source->ended = !process_is_alive(source->pid);
    local_socket_dismiss_callers(hub->listener_fd);
    bool heard_all = take_calls(hub);
    /* Then it is the rings that overflow, which count what they drop, and not the memory. */
    bool is_congested = writer_backlog(writer).waiting_bytes > ASYNC_WRITER_CONGESTED_BYTES;
    double fullest = 0;
    for (size_t i = hub->sources.count; i-- > 0;) {
        double share = is_congested ? 0 : source_drain(&hub->sources.items[i], hub->context);
        fullest = MAX(fullest, share);
        if (heard_all && hub->sources.items[i].ended)
            close_source(hub, i);
    }
    return fullest;
}

void hub_finish(struct hub *hub)
{
    while (hub->sources.count)
        close_source(hub, 0);
}

void hub_free(struct hub *hub)
{
    close(hub->socket_fd);
    close(hub->listener_fd);
    VEC_FREE(&hub->sources);
    intern_free(&hub->context->name_hashes);
    string_vec_free(&hub->context->names);
    free(hub->context);
}
