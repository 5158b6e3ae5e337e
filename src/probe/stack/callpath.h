/* The calling thread's call path, as the name of a mark. docs/format.md gives its text. */
#pragma once

#include "probe/thread_state.h"

/* Loads the unwinder. Returns false, with a note, if there is none. */
bool callpath_open(void);
/* The same, if --callpaths asks for it. */
bool callpath_open_for_launches(void);

/* After a library has gone, since another may take its place. */
void callpath_forget_addresses(void);

/* With a call path only after that. */
void callpath_mark_launch(struct thread_state *thread, enum venue venue, uint64_t correlation);

/* Does on this thread whatever a signal handler could not do later. */
bool callpath_prepare_thread(struct thread_state *thread);
/* In a signal handler that blocks all signals, and interrupted the instruction at `address`. */
void callpath_mark_sample(struct thread_state *thread, const void *address, int64_t cpu_ns);
