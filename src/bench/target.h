/* The devices that a benchmark is about. */
#pragma once

#include "sensor/sensor.h"

struct target {
    sensor_vec sensors;          /* all that were opened */
    VEC(struct sensor *) chosen; /* the first is CUDA's first */
    struct error without_cuda;   /* why the built-in kernels cannot run, if they cannot */
};

/* `choice` is a number as nvidia-smi gives it, a UUID or its beginning, or a PCI address. The
 * programs that this one starts then see only that GPU. With NULL, all visible ones are chosen. */
bool target_find_gpus(struct target *target, const char *choice, struct error *error);
/* The CPU's packages, which may be none. */
void target_find_cpus(struct target *target);
void target_free(struct target *target);

/* NO_VALUE if it has none. */
struct sample sensor_read_one(struct sensor *sensor, enum channel channel);
/* What shows that something else uses it now, or NULL. */
char *sensor_disturbance(struct sensor *sensor);
/* How often its energy counter moves, or NaN. It takes a second to find. */
double sensor_counter_period_s(struct sensor *sensor);
