/* The calling thread's call path, as the name of a mark. docs/format.md gives its text. */
#pragma once

#include "probe/thread_state.h"

/* Loads the unwinder. Returns false, with a note, if there is none. */
bool callpath_open(void);
/* Calls callpath_open() if --callpaths is set, and otherwise returns false. */
bool callpath_open_for_launches(void);

/* Call this after a library is unloaded, since another may reuse its addresses. */
void callpath_forget_addresses(void);

/* The mark has a call path only after callpath_open_for_launches() has succeeded. */
void callpath_mark(struct thread_state *thread, struct mark_type type, uint64_t value);

static inline void callpath_mark_launch(struct thread_state *thread, enum execution_space space,
                                        uint64_t correlation)
{
    callpath_mark(thread, (struct mark_type){MARK_LAUNCH, .space = space}, correlation);
}

/* Does the per-thread set-up that is not safe in a signal handler. */
bool callpath_prepare_thread(struct thread_state *thread);
/* Marks a CPU sample at `address`. Call it from a signal handler that blocks all signals. */
void callpath_mark_sample(struct thread_state *thread, const void *address, int64_t cpu_ns);
