/* Detaches CUPTI from a running program, with cuptiFinalize(). */
#pragma once

#include <stdbool.h>

enum finalize_result {
    FINALIZE_DONE,     /* any call of CUPTI would attach it again */
    FINALIZE_REFUSED,  /* it is not safe in this process */
    FINALIZE_BUSY,     /* the GPU or a call of CUDA did not come to an end */
    FINALIZE_REPLACED, /* another tool has taken CUPTI's buffers */
};

/* Holds the program's CUDA calls until the GPU is idle, calls `disable`, and detaches. Launches
 * must still be traced, and we must have no subscription. `disable` may have been called even if
 * the result is not FINALIZE_DONE. */
enum finalize_result finalize_cupti(int driver_version, void (*disable)(void));
/* CUPTI is never detached from now on. Safe in a signal handler. */
void finalize_forbid(void);
/* Waits until a finalize_cupti() that is under way has given its subscription back. */
void finalize_await(void);
