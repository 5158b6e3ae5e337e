/* The probe's state for each thread. It is found by a pthread key, because _Thread_local in a
 * library that dlopen() loaded may allocate on first use, which a signal handler must not. */
#pragma once

#include "probe/support/quick_clock.h"
#include "probe/thread_ring.h"

struct thread_state {
    struct quick_clock clock; /* not for a signal handler */
    struct thread_ring ring;
    struct thread_state *next_free;
    _Alignas(16) char parts[]; /* see THREAD_PART */
};

/* The calling thread's, created on first use; or NULL if there is no recorder. */
struct thread_state *thread_state_get(void);
/* The calling thread's, if it already has one. Safe in a signal handler. */
struct thread_state *thread_state_peek(void);

struct thread_part {
    size_t size;
    void (*reset)(void *part);
    size_t offset;
    struct thread_part *next;
};

void thread_part_register(struct thread_part *part);

/* Gives a module its own zeroed `type` in each thread's state, and defines `accessor(thread)` to
 * reach it. When a thread ends, `reset` prepares the part for another; NULL zeroes it. */
#define THREAD_PART(type, accessor, reset)                                                         \
    static struct thread_part accessor##_part = {sizeof(type), reset};                             \
    __attribute__((constructor(102))) static void accessor##_register(void)                        \
    {                                                                                              \
        thread_part_register(&accessor##_part);                                                    \
    }                                                                                              \
    static inline type *accessor(struct thread_state *thread)                                      \
    {                                                                                              \
        return (type *)(thread->parts + accessor##_part.offset);                                   \
    }                                                                                              \
    _Static_assert(_Alignof(type) <= 16, "parts are aligned to 16 bytes")
