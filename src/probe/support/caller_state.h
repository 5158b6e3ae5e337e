/* Saves errno and disables cancellation around system calls that the program does not expect. */
#pragma once

#include <errno.h>
#include <pthread.h>

struct caller_state {
    int saved_errno, cancel_state;
};

static inline struct caller_state caller_state_save(void)
{
    struct caller_state state = {errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
    return state;
}

static inline void caller_state_restore(struct caller_state state)
{
    pthread_setcancelstate(state.cancel_state, NULL);
    errno = state.saved_errno;
}
