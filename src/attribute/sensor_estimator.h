/* The estimator of one sensor, with the state that feeding it needs. */
#pragma once

#include "attribute/analysis_sums.h"
#include "attribute/device_states.h"
#include "attribute/idle_attribution.h"
#include "resolve/event_sink.h"

struct sensor_fit {
    const struct analysis *analysis;
    const struct host_info *info;
    const struct sensor_stats *sensor;
    char *name;
    struct estimator *estimator; /* NULL if the sensor has no domain */
    state_vec states;
    struct intern shapes;
    struct idle_attribution idle;
    struct idle_attribution untraced; /* used only if enough time was untraced to measure it */
};

/* The struct must not move afterwards. */
void sensor_fit_open(struct sensor_fit *fit, const struct analysis *analysis,
                     const struct host_info *info, uint32_t sensor);
void sensor_fit_add_sample(struct sensor_fit *fit, const struct sample_event *sample);
/* The estimator's number for launches of this shape. */
uint32_t sensor_fit_shape(struct sensor_fit *fit, uint32_t kernel, uint32_t process,
                          const struct launch_config *config);
/* Also adds the idle and the untraced energy to the accounts. */
struct device_fit sensor_fit_finish(struct sensor_fit *fit, struct accounts *accounts);
void sensor_fit_close(struct sensor_fit *fit);
