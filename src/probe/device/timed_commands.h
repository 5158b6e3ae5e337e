/* Device work that is timed by a vendor's event objects, as in OpenCL, Level Zero and HIP. */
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
    COMMAND_TIMED, /* its activity now has host times */
    COMMAND_UNTIMED,
};

struct command;

/* A back end's callbacks. They may run on any thread, but never concurrently. */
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
    int64_t running_ns; /* when it was last seen unfinished, if the driver tells; or 0 */
    const char *name;
    struct activity_message message;
    struct command *next;
};

/* Starts the collector, for a back end that describes its devices itself. The collector calls
 * `before_poll`, which returns when the oldest command that is not yet tracked was submitted. */
bool commands_start(int64_t (*before_poll)(bool is_last));
/* Tells the recorder of a device that the program uses, and fills in its ordinal. Returns false if
 * no work can be followed in this process. */
bool commands_add_device(struct device *device, struct device_message *description);
/* Whether any device was added. */
bool commands_are_traced(void);
/* All commands that were submitted before this time have finished. */
int64_t commands_finished_before_ns(void);
uint32_t commands_new_stream(void);
/* The number of a stream, which is new the first time that this table sees it. */
uint32_t commands_stream_of(struct handles *streams, const void *handle);

/* Returns NULL if the command cannot be traced. */
struct command *command_create(const struct command_driver *driver, struct device *device,
                               uint32_t stream);
/* Call this before the API call that starts the command. It ties the command to that call, and to
 * the thread's regions and call path. Outside --delay and --duration it frees the command and
 * returns NULL. `command` may be NULL. */
struct command *command_issue(struct command *command, struct call_frame *frame);
/* Returns a new correlation ID, which is tied to the thread's regions and call path. */
uint64_t commands_mark_launch(struct thread_state *thread);
/* Call this after the API call has succeeded. It copies the name, bytes and launch shape. */
void command_describe(struct command *command, struct call_frame *frame);
/* For a poll callback: converts the device's start time, which is in `start`, to host times. */
void command_set_times(struct command *command, struct clock_bounds start, int64_t duration_ns);
/* The same where only submission, `running_ns` and the time at which the end was seen bound the
 * clock. */
void command_set_device_span(struct command *command, int64_t start_ns, int64_t duration_ns,
                             int64_t seen_ns);
/* Hands the command to the collector, which polls, sends, releases and frees it. */
void command_track(struct command *command);

/* Sends the finished commands that have `handle` as their queue or event; NULL selects all of the
 * driver's. With `abandon`, unfinished ones are sent too, without times. */
void commands_flush(const struct command_driver *driver, const void *handle, bool abandon);
/* Sends all commands and stops the collector. Safe in a signal handler. */
void commands_finish(void);

/* Writes a PCI address in the form that the sensors use. */
void format_pci(struct device_message *description, unsigned domain, unsigned bus, unsigned device);
