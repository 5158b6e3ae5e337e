/* Code that the AMD SMI and ROCm SMI back ends share. */
#pragma once

#include "sensor/common/energy_counter.h"
#include "sensor/common/vendor_library.h"

enum {
    AMD_SUCCESS = 0,
    AMD_TEMP_CURRENT = 0,
    AMD_TEMP_EDGE = 0,
    AMD_TEMP_JUNCTION = 1,
    AMD_TEMP_MEMORY = 2,
};

struct amd_gpu {
    void *handle;   /* AMD SMI's */
    uint32_t index; /* ROCm SMI's */
    /* One channel in its unit, or NO_VALUE. For energy, it returns ticks and sets their size. */
    int64_t (*read)(struct amd_gpu *gpu, enum channel channel);
    struct counter counter;
};

/* `pattern` is as for library_anywhere(). */
void *amd_open_library(const char *pattern, struct discovery *found);
/* Adds the GPU, with the channels that can be read now. */
void amd_add_gpu(struct discovery *found, struct amd_gpu gpu, struct sensor_info info);
/* Sets the error if no GPU was added. */
void amd_explain_absence(struct discovery *found, const char *library, int status);
void amd_read(struct sensor *sensor, channel_set wanted, const struct sample_sink *sink);

/* A reading in the channel's unit. Zero and all ones, of any width, are unknown. */
int64_t amd_scaled_value(uint64_t raw, double scale);
int64_t amd_ticks(struct amd_gpu *gpu, uint64_t ticks, float microjoules_per_tick);
