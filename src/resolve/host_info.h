/* Who was on a host, from its metadata records: sensors, processes, and which device is whose. */
#pragma once

#include "base/intern.h"
#include "power/sensor_stats.h"
#include "trace/reader.h"

#define NO_SENSOR UINT32_MAX

struct device_info {
    int64_t ordinal;
    uint32_t sensor; /* or NO_SENSOR */
    span_vec contexts;
};

struct process_info {
    const char *name;
    int64_t pid, rank;
    struct span life;
    int64_t complete_until_ns;
    VEC(struct device_info) devices;
    VEC(struct sample) switches; /* of tracing: 1 for on */
    span_vec untraced, losses;
};

struct host_info {
    const struct trace_host *host;
    struct span range;
    bool imported, monitored;
    struct intern sensor_ids, process_keys;
    VEC(struct sensor_stats) sensors;
    VEC(struct process_info) processes;
};

void host_info_build(struct host_info *info, const struct recording *recording,
                     const struct trace_host *host, struct span range);
void host_info_free(struct host_info *info);

/* These two add an entry where the metadata records, being damaged, had none. */
uint32_t host_info_sensor(struct host_info *info, const char *sensor_id);
uint32_t host_info_process(struct host_info *info, uint32_t file, int64_t process);
uint32_t host_info_device_sensor(const struct host_info *info, uint32_t process, int64_t ordinal);

/* Whether the program held a context on the sensor's device. */
bool host_info_uses(const struct host_info *info, uint32_t sensor);
