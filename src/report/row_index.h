/* Finds the row of a profile to which an event belongs. */
#pragma once

#include "report/profile.h"
#include "resolve/event_sink.h"

#define NO_ROW UINT32_MAX

struct row_index {
    struct row_map {
        struct intern keys;
        VEC(uint32_t) rows; /* by key */
    } kernels, sensors;
};

void row_index_build(struct row_index *index, const struct profile *profile);
void row_index_free(struct row_index *index);

/* Each returns NO_ROW if there is none, as for a kernel that ran only outside the time range. */
uint32_t row_index_kernel(const struct row_index *index, const struct launch_site *site);
uint32_t row_index_sensor(const struct row_index *index, const struct host_info *info,
                          uint32_t sensor);
