/* Reads sensors on threads of its own, since a driver call can take milliseconds, or hang. */
#pragma once

#include "sensor/sensor.h"

struct sampler_plan {
    channel_set channels;
    channel_set occasional;    /* the subset that need not be read at every poll */
    int64_t poll_period_ns;    /* 0 for each sensor's own */
    int64_t counter_period_ns; /* of energy counters that are slow to read */
};

/* All are called on the sampler's threads, with the sensor's index. Only `sample` is required. */
struct sampler_client {
    /* Called periodically until it returns true; only then is the sensor read. */
    bool (*may_sample)(void *context, size_t sensor);
    /* A value that does not change comes only once a second. */
    void (*sample)(void *context, size_t sensor, enum channel channel, struct sample sample);
    /* Called when a channel that worked before starts to fail. */
    void (*gap)(void *context, size_t sensor, enum channel channel);
    void (*processes)(void *context, size_t sensor, const pid_vec *pids);
    /* Replaces `processes`. Called once a second for each GPU, always on the same thread. */
    void (*usage)(void *context, size_t sensor, const struct gpu_usage *usage);
    /* Called after each round of polls, if the plan has a period. `number` counts deadlines from 0,
     * and skips those that were missed. */
    void (*polled)(void *context, int64_t number, int64_t began_ns);
    void *context;
};

/* Returns after the first round of readings, so that they precede whatever is to be measured. */
struct sampler *sampler_start(sensor_vec *sensors, const struct sampler_plan *plan,
                              const struct sampler_client *client);
/* The first deadline. */
int64_t sampler_origin_ns(const struct sampler *sampler);
/* Takes a last round and frees the sampler. Returns false if a driver call does not return: a
 * thread then still owns the sensors and the client. */
bool sampler_stop(struct sampler *sampler);
