#include "probe/link.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/os/local_socket.h"
#include "probe/caller_state.h"
#include "trace/ipc/launcher_env.h"

#define RING_BYTES (16 << 20) /* nearly a second at the full launch rate of a GPU */
#define NAME_SLOTS 16384
#define CODE_PATIENCE_NS (2 * NS_PER_S)

/* A rare message that found the ring full. Unlike an activity, it cannot just be counted. */
struct held_message {
    enum message_type type;
    size_t size;
    char bytes[768];
};

static struct {
    bool tried;
    char recorder[64];
    pthread_mutex_t lock; /* the innermost of a probe's locks */
    struct ring ring;
    uint64_t sent_names[NAME_SLOTS]; /* by hash; a name that is pushed out is sent again */
    struct held_message held[64];
    size_t held_count;
    unsigned holders; /* a bit for each that is unfinished */
    int64_t complete_until_ns[HOLDER_COUNT];
} line = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool call_recorder(enum hello_purpose purpose, int ring_fd)
{
    struct hello hello = {PROTOCOL_VERSION, purpose, clock_now_ns()};
    memcpy(hello.process_name, program_invocation_short_name,
           strnlen(program_invocation_short_name, sizeof hello.process_name - 1));
    hello.rank = purpose == HELLO_PROCESS ? launcher_own_rank() : RANK_NONE;
    struct sockaddr_un address;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof ring_fd)] = {0};
    struct msghdr message = {.msg_name = &address,
                             .msg_namelen = local_socket_address(&address, line.recorder),
                             .msg_iov = &(struct iovec){&hello, sizeof hello},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    struct cmsghdr *rights = CMSG_FIRSTHDR(&message);
    *rights = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof ring_fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(rights), &ring_fd, sizeof ring_fd);
    if (ring_fd < 0)
        message.msg_controllen = 0;

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | (ring_fd < 0 ? SOCK_NONBLOCK : 0), 0);
    if (fd < 0)
        return false;
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 2}, sizeof(struct timeval));
    bool sent = TEMP_FAILURE_RETRY(sendmsg(fd, &message, MSG_NOSIGNAL)) == sizeof hello;
    close(fd);
    return sent;
}

/* The ring counts as a file, and one past `ulimit -f` would get the program killed. */
static size_t ring_bytes_allowed(size_t bytes)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &limit);
    while (bytes && sizeof(struct ring_shared) + bytes > limit.rlim_cur)
        bytes /= 2;
    return bytes;
}

static bool hand_over(enum hello_purpose purpose, struct ring *ring, size_t bytes)
{
    /* Once the recorder is gone, anybody can take its name. Another user's gets no ring. */
    if (!local_socket_is_trusted(line.recorder, 2)) {
        call_recorder(purpose, -1);
        return false;
    }
    bytes = ring_bytes_allowed(bytes);
    int ring_fd = bytes ? ring_create(ring, bytes) : -1;
    if (ring_fd < 0)
        return false;
    atomic_store(&ring->shared->finished, true);
    bool taken = call_recorder(purpose, ring_fd);
    if (!taken)
        ring_close(ring);
    close(ring_fd);
    return taken;
}

bool link_open(void)
{
    pthread_mutex_lock(&line.lock);
    const char *recorder = getenv(ENV_RECORDER);
    if (recorder && !line.tried) {
        line.tried = true;
        snprintf(line.recorder, sizeof line.recorder, "%s", recorder);
        hand_over(HELLO_PROCESS, &line.ring, RING_BYTES);
    }
    bool open = line.ring.shared;
    pthread_mutex_unlock(&line.lock);
    return open;
}

bool link_open_ring(struct ring *ring, size_t bytes)
{
    return link_open() && hand_over(HELLO_THREAD, ring, bytes);
}

__attribute__((noinline)) void link_hurry(void)
{
    struct caller_state state = caller_state_save();
    call_recorder(HELLO_HURRY, -1);
    caller_state_restore(state);
}

static void forget_parents_line(void)
{
    if (line.tried) {
        ring_close(&line.ring);
        memset(&line, 0, sizeof line);
    }
    pthread_mutex_init(&line.lock, NULL);
}

__attribute__((constructor(101))) static void prepare_for_forks(void)
{
    pthread_atfork(NULL, NULL, forget_parents_line);
}

static void send_held(void)
{
    size_t sent = 0;
    while (sent < line.held_count &&
           ring_write(&line.ring, line.held[sent].type, line.held[sent].bytes, line.held[sent].size,
                      NULL, 0))
        sent++;
    line.held_count -= sent;
    memmove(line.held, line.held + sent, line.held_count * sizeof *line.held);
}

void link_send(enum message_type type, const void *body, size_t size, const char *text)
{
    pthread_mutex_lock(&line.lock);
    if (line.held_count < COUNT_OF(line.held)) {
        struct held_message *message = &line.held[line.held_count++];
        size_t length = strlen(text), text_size = MIN(length, sizeof message->bytes - size);
        memcpy(mempcpy(message->bytes, body, size), text, text_size);
        message->type = type;
        message->size = size + text_size;
    }
    send_held();
    pthread_mutex_unlock(&line.lock);
}

void link_send_tracing(bool on, int64_t t_ns, const char *reason)
{
    struct tracing_message message = {t_ns, on};
    link_send(MESSAGE_TRACING, &message, sizeof message, reason);
}

void link_send_note(const char *format, ...)
{
    char text[sizeof line.held->bytes];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (link_open())
        link_send(MESSAGE_NOTE, "", 0, text);
}

void link_send_code(uint64_t code, const char *bytes, size_t size)
{
    int64_t until_ns = clock_now_ns() + CODE_PATIENCE_NS;
    for (struct code_message head = {code, 0}; head.offset < size && clock_now_ns() < until_ns;) {
        size_t piece = MIN(size - head.offset, LONGEST_NAME_BYTES);
        pthread_mutex_lock(&line.lock);
        /* Half of the ring stays free for launches. */
        bool sent =
            ring_holds_at_most(&line.ring, line.ring.capacity / 2) &&
            ring_write(&line.ring, MESSAGE_CODE, &head, sizeof head, bytes + head.offset, piece);
        pthread_mutex_unlock(&line.lock);
        head.offset += sent ? piece : 0;
        if (!sent)
            clock_sleep_ns(5 * NS_PER_MS);
    }
}

static bool send_name(const char *name, size_t length, uint64_t hash)
{
    uint64_t *slot = &line.sent_names[hash % NAME_SLOTS];
    if (*slot != hash && ring_write(&line.ring, MESSAGE_NAME, &hash, sizeof hash, name, length))
        *slot = hash;
    return *slot == hash;
}

static void raise_to(_Atomic int64_t *t_ns, int64_t at_least_ns)
{
    if (atomic_load(t_ns) < at_least_ns)
        atomic_store(t_ns, at_least_ns);
}

void link_send_activity(const char *name, struct activity_message *message)
{
    size_t length = strnlen(name, LONGEST_NAME_BYTES);
    message->name_hash = hash_bytes(name, length);
    pthread_mutex_lock(&line.lock);
    if (!send_name(name, length, message->name_hash) ||
        !ring_write(&line.ring, MESSAGE_ACTIVITY, message, sizeof *message, NULL, 0)) {
        raise_to(&line.ring.shared->lost_until_ns, message->activity.end_ns);
        atomic_fetch_add(&line.ring.shared->lost_events, 1);
    }
    pthread_mutex_unlock(&line.lock);
}

void link_mark_unfinished(enum holder holder)
{
    pthread_mutex_lock(&line.lock);
    line.holders |= 1U << holder;
    atomic_store(&line.ring.shared->finished, false);
    pthread_mutex_unlock(&line.lock);
}

void link_mark_complete_until(enum holder holder, int64_t t_ns)
{
    pthread_mutex_lock(&line.lock);
    send_held();
    line.complete_until_ns[holder] = t_ns = MAX(t_ns, line.complete_until_ns[holder]);
    for (unsigned other = 0; other < HOLDER_COUNT; other++)
        if (line.holders & 1U << other)
            t_ns = MIN(t_ns, line.complete_until_ns[other]);
    raise_to(&line.ring.shared->complete_until_ns, t_ns);
    pthread_mutex_unlock(&line.lock);
}

void link_mark_finished(enum holder holder)
{
    pthread_mutex_lock(&line.lock);
    send_held();
    line.holders &= ~(1U << holder);
    atomic_store(&line.ring.shared->finished, line.held_count == 0 && !line.holders);
    pthread_mutex_unlock(&line.lock);
}
