/* A power source. A back end is one file that fills in these callbacks, and one row in sensor.c. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/hardware/channel.h"
#include "base/hardware/sensor_info.h"
#include "base/vec.h"

#define NO_VALUE INT64_MIN

/* Formats into an array, and cuts what does not fit. */
#define SET_TEXT(array, ...) set_text(array, sizeof(array), __VA_ARGS__)
PRINTF_LIKE(3) void set_text(char *text, size_t size, const char *format, ...);

struct sample_sink {
    /* The value is NO_VALUE where the reading failed. */
    void (*take)(void *context, enum channel channel, struct sample sample);
    void *context;
};

static inline void sink_put(const struct sample_sink *sink, enum channel channel, int64_t value)
{
    sink->take(sink->context, channel, (struct sample){clock_now_ns(), value});
}

typedef VEC(pid_t) pid_vec;

struct sensor {
    struct sensor_info info;
    channel_set channels; /* what it offers */
    /* Those that take far more than microseconds. They are read on another thread, so possibly
     * at the same time as the rest. */
    channel_set slow_channels;
    int64_t poll_period_ns; /* short enough to see each new value that is worth recording */
    const struct sensor_backend *backend;
    void *state; /* the back end's; freed with the sensor */
};

typedef VEC(struct sensor) sensor_vec;

/* What a back end finds. */
struct discovery {
    const char *choice; /* the user's list, or NULL */
    sensor_vec sensors;
    struct error obstacle; /* why something is missing, and the remedy */
    bool refused;          /* the hardware is there, but this user may not read it */
};

bool discovery_has(const struct discovery *found, const char *id);

struct sensor_backend {
    const char *name, *summary;
    bool on_request; /* it is not tried unless it is named */
    void (*discover)(struct discovery *found);
    /* `wanted` is among the sensor's channels. */
    void (*read)(struct sensor *sensor, channel_set wanted, const struct sample_sink *sink);
    /* Optional: the processes that use the device, as the driver numbers them. */
    bool (*list_processes)(struct sensor *sensor, pid_vec *pids);
    /* Optional: releases what the state holds. */
    void (*close)(struct sensor *sensor);
};

/* Where two measure the same thing, the earlier one is used. */
extern const struct sensor_backend *const sensor_backends[];
extern const size_t sensor_backend_count;

/* A choice lists back ends, kinds and labels, as in "nvml,dram,cpu0". NULL is the usual ones. */
bool sensors_choice_is_valid(const char *choice, struct error *error);
/* Opens the chosen sensors. `warnings` tells of those that the user would miss, and `why_none` is
 * set if there are none at all. */
void sensors_discover(const char *choice, sensor_vec *sensors, string_vec *warnings,
                      struct error *why_none);
/* One step of that: appends all that one back end finds, with those that repeat earlier sensors
 * marked. The result holds only the obstacle. */
struct discovery sensors_add_backend(const struct sensor_backend *backend, const char *choice,
                                     sensor_vec *sensors);
void sensors_free(sensor_vec *sensors);
