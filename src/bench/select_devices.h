/* Selects the devices that a benchmark measures. */
#pragma once

#include "sensor/sensor.h"

struct target {
    sensor_vec sensors;          /* all that were opened */
    VEC(struct sensor *) chosen; /* the first is CUDA's first */
    struct error without_cuda;   /* why the built-in kernels cannot run, if they cannot */
};

/* `choice` is an index as in nvidia-smi, a UUID or its prefix, or a PCI address. Child processes
 * then see only that GPU. With NULL, all visible GPUs are chosen. */
bool target_find_gpus(struct target *target, const char *choice, struct error *error);
/* The CPU's packages, which may be none. */
void target_find_cpus(struct target *target);
void target_free(struct target *target);

/* The value is NO_VALUE if the sensor lacks the channel. */
struct sample sensor_read_one(struct sensor *sensor, enum channel channel);
/* Describes any sign that something else is using the device, or returns NULL. */
char *sensor_disturbance(struct sensor *sensor);
/* The update period of the energy counter, or NaN. Takes about a second. */
double sensor_counter_period_s(struct sensor *sensor);
