#include "probe/thread_state.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/hash.h"
#include "probe/connection.h"
#include "probe/support/caller_state.h"
#include "probe/support/environment.h"

#define FIRST_RING_BYTES (16 << 20) /* most programs mark on one thread */
#define RING_BYTES (4 << 20)
#define NAME_WAYS 4

static struct {
    pthread_key_t key;
    atomic_bool disabled;
    bool forked; /* and that thread has no lane yet */
    int64_t from_ns, until_ns;

    pthread_mutex_t lock;      /* guards what follows */
    struct thread_state *free; /* of threads that have ended */
    size_t count;
} lanes = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct thread_state *create_lane(bool first)
{
    struct thread_state *thread =
        mmap(NULL, sizeof *thread, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (thread == MAP_FAILED)
        return NULL;
    if (!connection_add_ring(&thread->ring, first ? FIRST_RING_BYTES : RING_BYTES)) {
        munmap(thread, sizeof *thread);
        return NULL;
    }
    return thread;
}

__attribute__((noinline)) static struct thread_state *claim_lane(void)
{
    pthread_mutex_lock(&lanes.lock);
    struct thread_state *thread = lanes.free;
    if (thread)
        lanes.free = thread->next_free;
    bool first = !thread && lanes.count++ == 0;
    pthread_mutex_unlock(&lanes.lock);
    if (!thread && !(thread = create_lane(first))) {
        /* Or every further mark would try again. */
        if (!atomic_exchange(&lanes.disabled, true))
            connection_send_note(
                "a thread's regions and launches could not be marked, for want of memory "
                "or descriptors; raise the limits with `ulimit`");
        return NULL;
    }
    /* A forked child goes on to end the regions that its parent began. */
    if (lanes.forked && gettid() == getpid())
        memset(thread->regions.unsent, 0xff, sizeof thread->regions.unsent);
    char name[16] = "";
    prctl(PR_GET_NAME, name);
    lane_mark(thread, (struct mark_type){MARK_THREAD}, name, strlen(name),
              (struct mark){quick_clock_ns(&thread->clock), (uint64_t)gettid()});
    pthread_setspecific(lanes.key, thread);
    return thread;
}

static void release_lane(void *value)
{
    struct thread_state *thread = value;
    if (thread->on_release)
        thread->on_release(thread);
    lane_mark_hashed(thread, (struct mark_type){MARK_THREAD_END}, 0,
                     (struct mark){quick_clock_ns(&thread->clock), 0});
    memset(&thread->regions, 0, sizeof thread->regions);
    thread->call_depth = thread->open_constructs = 0;
    thread->stack_begin = thread->stack_end = NULL;
    thread->on_release = NULL;
    thread->unwinder_tls = NULL;
    pthread_mutex_lock(&lanes.lock);
    thread->next_free = lanes.free;
    lanes.free = thread;
    pthread_mutex_unlock(&lanes.lock);
}

void lane_expect_many(struct thread_state *thread)
{
#ifdef MADV_POPULATE_WRITE
    /* Cheaper than a fault at each page. */
    if (thread->ring.capacity == FIRST_RING_BYTES && !thread->populated)
        madvise(thread->ring.shared, thread->ring.capacity, MADV_POPULATE_WRITE);
#endif
    thread->populated = true;
}

struct thread_state *thread_state_peek(void)
{
    return pthread_getspecific(lanes.key);
}

struct thread_state *thread_state_get(void)
{
    struct thread_state *thread = thread_state_peek();
    if (thread || atomic_load_explicit(&lanes.disabled, memory_order_relaxed))
        return thread;
    struct caller_state state = caller_state_save();
    thread = claim_lane();
    caller_state_restore(state);
    return thread;
}

static void forget_parents_lanes(void)
{
    pthread_mutex_init(&lanes.lock, NULL);
    pthread_setspecific(lanes.key, NULL);
    lanes.free = NULL;
    lanes.count = 0;
    lanes.forked = true;
}

__attribute__((constructor(102))) static void prepare_lanes(void)
{
    pthread_key_create(&lanes.key, release_lane);
    pthread_atfork(NULL, NULL, forget_parents_lanes);
    lanes.from_ns = environment_integer(ENV_TRACE_FROM, 0);
    lanes.until_ns = environment_integer(ENV_TRACE_UNTIL, TIME_MAX_NS);
}

bool trace_window_contains(int64_t t_ns)
{
    return t_ns >= lanes.from_ns && t_ns < lanes.until_ns;
}

/* The last sixteenth is for marks without which the rest would be misread. */
static bool has_room(struct thread_state *thread, bool essential)
{
    struct ring *ring = &thread->ring;
    if (ring_holds_at_most(ring, ring->capacity / 8))
        return true;
    if (ring->position - thread->hurried_at > ring->capacity / 8) {
        thread->hurried_at = ring->position;
        connection_request_drain();
    }
    return essential || ring_holds_at_most(ring, ring->capacity - ring->capacity / 16);
}

static void count_loss(struct thread_state *thread)
{
    atomic_store(&thread->ring.shared->lost_until_ns, clock_now_ns());
    atomic_fetch_add(&thread->ring.shared->lost_events, 1);
}

static void set_busy(struct thread_state *thread, bool busy)
{
    atomic_signal_fence(memory_order_seq_cst);
    thread->busy = busy;
    atomic_signal_fence(memory_order_seq_cst);
}

/* The slot that holds a hash, or else the one to put it in. */
static size_t slot_of(const struct thread_state *thread, uint64_t hash)
{
    size_t first = hash % (LANE_NAME_SLOTS / NAME_WAYS) * NAME_WAYS;
    for (size_t slot = first; slot < first + NAME_WAYS; slot++)
        if (thread->sent_names[slot] == hash || !thread->sent_names[slot])
            return slot;
    return first + thread->ring.position / 4 % NAME_WAYS;
}

bool lane_knows(const struct thread_state *thread, uint64_t hash)
{
    return thread->sent_names[slot_of(thread, hash)] == hash;
}

bool lane_send_name(struct thread_state *thread, uint64_t hash, const char *name, size_t length)
{
    set_busy(thread, true);
    bool sent = has_room(thread, false) &&
                ring_write(&thread->ring, MESSAGE_NAME, &hash, sizeof hash, name, length);
    if (sent)
        thread->sent_names[slot_of(thread, hash)] = hash;
    set_busy(thread, false);
    return sent;
}

static bool write_mark(struct ring *ring, struct mark_type type, uint64_t hash, struct mark mark)
{
    struct mark_message *message = (void *)ring_claim(ring, MESSAGE_MARK, sizeof *message);
    if (!message)
        return ring_write(ring, MESSAGE_MARK, &(struct mark_message){hash, mark, type},
                          sizeof *message, NULL, 0);
    message->name_hash = hash;
    message->mark.t_ns = mark.t_ns;
    message->mark.value = mark.value;
    message->type = type;
    ring_commit(ring);
    return true;
}

bool lane_mark_hashed(struct thread_state *thread, struct mark_type type, uint64_t hash,
                      struct mark mark)
{
    bool essential =
        type.kind == MARK_END || type.kind == MARK_THREAD || type.kind == MARK_THREAD_END;
    set_busy(thread, true);
    bool sent = has_room(thread, essential) && write_mark(&thread->ring, type, hash, mark);
    set_busy(thread, false);
    if (!sent)
        count_loss(thread);
    return sent;
}

bool lane_mark(struct thread_state *thread, struct mark_type type, const char *name, size_t length,
               struct mark mark)
{
    uint64_t hash = length ? hash_bytes(name, length) : 0;
    if (!hash || lane_knows(thread, hash) || lane_send_name(thread, hash, name, length))
        return lane_mark_hashed(thread, type, hash, mark);
    if (type.kind == MARK_THREAD)
        return lane_mark_hashed(thread, type, 0, mark);
    count_loss(thread);
    return false;
}

void lane_count_lost_call(struct thread_state *thread)
{
    atomic_fetch_add(&thread->ring.shared->lost_calls, 1);
}

static bool write_call(struct ring *ring, const struct call_message *message, const char *arguments,
                       size_t length)
{
    unsigned char *place = ring_claim(ring, MESSAGE_CALL, (uint32_t)(sizeof *message + length));
    if (!place)
        return ring_write(ring, MESSAGE_CALL, message, sizeof *message, arguments, length);
    memcpy(place, message, sizeof *message);
    if (length)
        memcpy(place + sizeof *message, arguments, length);
    ring_commit(ring);
    return true;
}

void lane_send_call(struct thread_state *thread, uint64_t site_hash, const struct api_call *call,
                    const char *arguments, size_t length)
{
    /* Calls leave an eighth of the ring to the marks, on which the energy depends. */
    struct ring *ring = &thread->ring;
    set_busy(thread, true);
    bool sent = has_room(thread, false) &&
                ring_holds_at_most(ring, ring->capacity - ring->capacity / 8) &&
                write_call(ring, &(struct call_message){site_hash, *call}, arguments, length);
    set_busy(thread, false);
    if (!sent)
        lane_count_lost_call(thread);
}

void lane_await_room(struct thread_state *thread)
{
    static atomic_int waits_left = 1000; /* in all, since the recorder may be gone */
    while (!ring_holds_at_most(&thread->ring, thread->ring.capacity / 2) && waits_left-- > 0)
        clock_sleep_ns(2 * NS_PER_MS);
}
