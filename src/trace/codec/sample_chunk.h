/* Sensor readings in columns, as one series for each sensor and channel. */
#pragma once

#include "base/hardware/channel.h"
#include "trace/codec/bytes.h"

struct series {
    const char *sensor_id;
    enum channel channel;
    VEC(struct sample) samples;
};

typedef VEC(struct series) series_vec;

void series_encode(const series_vec *all, byte_vec *out);
/* Appends to `all`, skipping unknown channels. Sensor IDs point into the cursor's bytes. */
bool series_decode(series_vec *all, struct cursor *in);
void series_free(series_vec *all);
