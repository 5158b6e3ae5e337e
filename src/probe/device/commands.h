/* Device work that is timed by the vendor's events: that of OpenCL, Level Zero and HIP. */
#pragma once

#include "probe/api/call.h"
#include "probe/device/device_clock.h"
#include "probe/device/handle_map.h"

struct device {
    uint32_t ordinal;
    bool is_host;              /* it is the CPU, whose sensors then measure its work */
    struct device_clock clock; /* only for polling */
};

enum command_state {
    COMMAND_RUNNING,
    COMMAND_TIMED, /* its activity has the host's times now */
    COMMAND_UNTIMED,
};

struct command;

/* These run on one thread at a time, but on any. */
struct command_driver {
    enum command_state (*poll)(struct command *command);
    void (*release)(struct command *command);
};

struct command {
    const struct command_driver *driver;
    struct device *device;
    void *queue, *events[2];           /* the driver's */
    bool shares_event;                 /* with the program */
    int64_t submitted_ns, accepted_ns; /* around the call that started it */
    const char *name;
    struct activity_message message;
    struct command *next;
};

/* Tells the recorder of a device that the program uses, and fills in its ordinal. Returns false if
 * no work can be followed in this process. */
bool commands_add_device(struct device *device, struct device_message *description);
/* Whether any device was added. */
bool commands_are_traced(void);
uint32_t commands_new_stream(void);
/* The number of a stream, which is new the first time that this table sees it. */
uint32_t commands_stream_of(struct handles *streams, const void *handle);

/* NULL if it cannot be followed. */
struct command *command_create(const struct command_driver *driver, struct device *device,
                               uint32_t stream);
/* Before the call that starts it, ties it to that call and to the thread's regions and call path.
 * Takes NULL too. Frees it, and returns NULL, outside --delay and --duration. */
struct command *command_issue(struct command *command, struct call_frame *frame);
/* After that call has succeeded, takes its name, bytes and shape from it. */
void command_describe(struct command *command, struct call_frame *frame);
/* For polling: sets its times from the device's time of its start, which the bounds hold. */
void command_set_times(struct command *command, struct clock_bounds start, int64_t duration_ns);
/* From here on it is polled, sent, released and freed. */
void command_track(struct command *command);

/* Sends now those of a queue, or with an event, that have ended. With `abandon` the rest are sent
 * too, without times. A NULL handle stands for all of the driver's. */
void commands_flush(const struct command_driver *driver, const void *handle, bool abandon);
/* At the program's end. Safe in a signal handler. */
void commands_finish(void);

/* As the sensors write it. */
void format_pci(struct device_message *description, unsigned domain, unsigned bus, unsigned device);
