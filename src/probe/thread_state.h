/* A thread's own ring, for its marks. Writing takes no lock and, as a rule, no system call. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "probe/support/quick_clock.h"
#include "trace/ipc/messages.h"
#include "trace/ipc/ring.h"

#define LANE_STACKS 33
#define LANE_OPEN_CALLS 8
#define LANE_NAME_SLOTS 8192

struct thread_state {
    struct ring ring;
    struct quick_clock clock; /* not for a signal handler */
    uint64_t hurried_at;      /* a position in the ring */
    bool populated;
    /* Set during a write, which a signal handler must not come between. */
    volatile sig_atomic_t busy;

    /* These belong to the thread, and are cleared for the next one. */
    struct {
        uint64_t unsent[LANE_STACKS]; /* a bit for each open region, the innermost lowest */
        bool marks_launches;
        unsigned loops; /* of Kokkos's, that it is inside */
    } regions;
    unsigned call_depth; /* how many traced calls it is inside */
    struct open_call {
        const void *function;
        const char *kernel;
        int64_t start_ns;
    } open_calls[LANE_OPEN_CALLS]; /* for an interface that tells of a call's ends separately */
    unsigned open_constructs;      /* of OpenMP, which are calls too */
    uint64_t open_target;          /* of OpenMP */
    const char *stack_begin, *stack_end;
    uint64_t last_correlation; /* plus one */
    void (*on_release)(struct thread_state *thread);
    timer_t timer;
    int64_t sampled_cpu_ns;
    char *unwinder_tls;

    void *scratch;   /* callpath.c's */
    char *call_text; /* call.c's */
    struct thread_state *next_free;
    uint64_t sent_names[LANE_NAME_SLOTS]; /* by hash; one that is pushed out is sent again */
};

/* The calling thread's, or NULL when nobody records. */
struct thread_state *thread_state_get(void);
/* Takes milliseconds now, to make each mark cheaper. */
void lane_expect_many(struct thread_state *thread);
/* The calling thread's, if it has one already. This and all that follow are safe in a signal
 * handler. */
struct thread_state *thread_state_peek(void);
/* Whether a time is within --delay and --duration. */
bool trace_window_contains(int64_t t_ns);

/* These return false, and count a loss, where there is no room. Room is kept for ends. */
bool lane_mark(struct thread_state *thread, struct mark_type type, const char *name, size_t length,
               struct mark mark);
/* For a name that is costly to make: send it under a hash, unless that hash is known. */
bool lane_knows(const struct thread_state *thread, uint64_t hash);
bool lane_send_name(struct thread_state *thread, uint64_t hash, const char *name, size_t length);
bool lane_mark_hashed(struct thread_state *thread, struct mark_type type, uint64_t hash,
                      struct mark mark);

/* Its site must have been sent as a name, and its arguments be no longer than one. A loss is
 * counted apart from those of marks. */
void lane_send_call(struct thread_state *thread, uint64_t site_hash, const struct api_call *call,
                    const char *arguments, size_t length);
void lane_count_lost_call(struct thread_state *thread);

/* Off the launch path: waits a while, if the ring is half full. */
void lane_await_room(struct thread_state *thread);
