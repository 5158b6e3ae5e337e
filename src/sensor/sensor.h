/* The interface of a sensor back end, which is one file in backends/ and one row in registry.c. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/hardware/channel.h"
#include "base/hardware/sensor_info.h"
#include "base/vec.h"

#define NO_VALUE INT64_MIN

struct sample_sink {
    /* The value is NO_VALUE where the reading failed. */
    void (*emit)(void *context, enum channel channel, struct sample sample);
    void *context;
};

static inline void sink_put(const struct sample_sink *sink, enum channel channel, int64_t value)
{
    sink->emit(sink->context, channel, (struct sample){clock_now_ns(), value});
}

typedef VEC(pid_t) pid_vec;

struct process_use {
    pid_t pid;          /* as the driver numbers it */
    bool listed;        /* it holds a context now */
    double utilization; /* from 0 to 1, since the previous reading */
};

/* Who uses a GPU, and how much. */
struct gpu_usage {
    int64_t t_ns;
    bool has_list, has_utilization; /* whether the driver gave each, for its processes */
    double utilization;             /* of the whole GPU, over its latest sample period; or NaN */
    VEC(struct process_use) processes;
};

struct sensor {
    struct sensor_info info;
    channel_set channels; /* what it offers */
    /* Channels whose reads take far more than microseconds. They are read on another thread, so
     * possibly at the same time as the rest. */
    channel_set slow_channels;
    int64_t poll_period_ns; /* short enough to see each new value that is worth recording */
    const struct sensor_backend *backend;
    void *state; /* the back end's; freed with the sensor */
};

typedef VEC(struct sensor) sensor_vec;

/* What a back end finds. */
struct discovery {
    const char *selection; /* the value of --sensors, or NULL */
    sensor_vec sensors;
    struct error error; /* why something is missing, and the remedy */
    bool denied;        /* the hardware is there, but this user may not read it */
    bool faulty;        /* the hardware is there, but does not answer */
    char remark[256];   /* for `doctor`: what is left out, though nothing is wrong */
};

static inline bool discovery_has(const struct discovery *found, const char *id)
{
    VEC_EACH (sensor, &found->sensors)
        if (text_equal(sensor->info.id, id))
            return true;
    return false;
}

struct sensor_backend {
    const char *name, *summary;
    bool on_request; /* tried only if the selection names it */
    void (*discover)(struct discovery *found);
    /* `wanted` is a subset of the sensor's channels. */
    void (*read)(struct sensor *sensor, channel_set wanted, const struct sample_sink *sink);
    /* Optional: the processes that use the device, as the driver numbers them. */
    bool (*list_processes)(struct sensor *sensor, pid_vec *pids);
    /* Optional: fills a zeroed `usage`. It is as slow as a slow channel. */
    void (*read_usage)(struct sensor *sensor, struct gpu_usage *usage);
    /* Optional: releases what the state holds. */
    void (*close)(struct sensor *sensor);
};
