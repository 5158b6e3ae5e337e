/* One traced call, from its entry to its return. Every interface goes through here, whether by a
 * generated wrapper or by the vendor's callbacks. */
#pragma once

#include "probe/api/call_frame.h"

extern enum api_level api_level;

/* What a thread is inside. All back ends share it, since one API may be built on another. */
struct call_nesting {
    unsigned calls;
    unsigned constructs; /* language constructs that are recorded as calls, such as OpenMP's */
};

struct call_nesting *call_nesting(struct thread_state *thread);

/* NULL for a thread of the probe's own, and when nobody records. */
struct thread_state *call_thread(void);
/* This thread is the probe's own, so its calls are not the program's. */
void call_ignore_thread(void);
/* Undoes that, on a thread of the program's that the probe had borrowed. */
void call_unignore_thread(void);

void call_enter(struct call_frame *frame, const struct api *api, size_t function,
                const void *arguments);
/* `returned` is NULL if the function returns only its result. */
void call_leave(struct call_frame *frame, int64_t result, const void *returned);
/* For a call that is over, and whose frame was filled in by other means. */
void call_send(struct call_frame *frame);

/* Gives the vendor another pointer than the program did. Leaving undoes it. */
void call_swap(struct call_frame *frame, int parameter, void *pointer);

/* Gives this hook to each function that does device work, and these to the functions named. */
struct named_hook {
    const char *function;
    struct api_hook hook;
};
void api_set_hooks(const struct api *api, const struct api_hook *of_work,
                   const struct named_hook *named, size_t count);
/* Its index, or SIZE_MAX. */
size_t api_find(const struct api_description *description, const char *function);

/* Whether its calls need to be seen at all. */
static inline bool api_needs(const struct api *api, size_t function)
{
    return api_level != API_NONE || api->hooks[function];
}
