/* What the files of the Level Zero probe share. */
#pragma once

#include "probe/device/timed_commands.h"
#include "wrappers/level_zero.h"

/* The loader's functions. Called from inside a callback, they bypass the tracing layer. */
extern union level_zero_functions ze;

/* A call, between the layer's two callbacks. */
struct traced_call {
    struct call_frame frame;
    ze_event_pool_desc_t pool; /* given in place of the program's */
    ze_module_build_log_handle_t log;
};

void level_zero_hook_lists(const struct api *api);

/* Returns NULL if the device's work cannot be traced. */
struct device *level_zero_device_of(ze_device_handle_t handle);
/* The host's times of an event's kernel. For polling only. */
bool level_zero_read_times(struct device *device, ze_event_handle_t event,
                           struct activity *activity);

/* Events with timestamps, which are unsignalled when they are taken. */
ze_event_handle_t level_zero_acquire_event(ze_context_handle_t context);
void level_zero_return_event(ze_context_handle_t context, ze_event_handle_t event);
void level_zero_destroy_events(ze_context_handle_t context);
