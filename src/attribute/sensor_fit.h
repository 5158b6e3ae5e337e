/* The estimator of one sensor that has a domain, and what it needs kept while it is fed. */
#pragma once

#include "attribute/analysis.h"
#include "attribute/device_states.h"
#include "attribute/idle_attribution.h"

struct feed {
    const struct analysis *analysis;
    const struct host_analysis *host;
    const struct sensor_stats *sensor;
    enum sensor_domain domain;
    char *name;
    struct estimator *estimator; /* NULL without a domain */
    state_vec states;
    struct sample_filter filter;
    struct intern shapes;
    struct waiting waiting;
    struct waiting untraced; /* in use only where there is enough of that to measure */
};

/* The feed must not move. */
void feed_open(struct feed *feed, const struct analysis *analysis, const struct host_analysis *host,
               uint32_t sensor);
void feed_samples(struct feed *feed, enum channel channel, const struct sample *samples,
                  size_t count);
/* The estimator's number for such launches. */
uint32_t feed_shape(struct feed *feed, uint32_t kernel, uint32_t process,
                    const struct launch_config *config);
/* Credits the accounts with their waiting. */
struct device_fit feed_finish(struct feed *feed, struct accounts *accounts);
void feed_close(struct feed *feed);
