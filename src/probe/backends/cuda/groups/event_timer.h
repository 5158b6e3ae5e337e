/* Times a command between two CUDA events on its stream. */
#pragma once

#include <cuda.h>

#include "probe/device/timed_commands.h"

/* The events of one context, and its device's clock. */
struct event_timer;

/* Finds or adds the context's timer. Returns NULL if there are too many contexts. */
struct event_timer *event_timer_of(CUcontext context);
CUcontext event_timer_context(const struct event_timer *timer);
uint32_t event_timer_device(const struct event_timer *timer);

/* Records the first event of a new command. Returns NULL if it cannot be timed. */
struct command *event_timer_start(struct event_timer *timer, CUstream stream, uint32_t number,
                                  struct thread_state *thread);
/* Records the second event, in place of any earlier one. Any thread may call it. The command is
 * then ready for command_track(). */
void event_timer_stop(struct command *command, CUstream stream);

/* Which contexts may be about to end. */
struct context_selection {
    CUcontext context; /* or NULL for all of the device's */
    CUdevice device;   /* or ANY_DEVICE */
};

#define ANY_DEVICE (-1)

bool event_timer_is_selected(const struct event_timer *timer, struct context_selection selection);
/* Sends those contexts' commands, and destroys their events, which the driver is about to free. */
void event_timers_release(struct context_selection selection);
