/* A sensor whose channels are each one sysfs file. */
#pragma once

#include "sensor/common/sysfs.h"

/* Gives the sensor a channel if the file is there. `scale` takes its unit to the channel's. */
bool file_sensor_offer(struct sensor *sensor, enum channel channel, struct sysfs_path path,
                       double scale, struct discovery *found);
/* Hands it to `found` if it has a source of energy, and frees it if not. */
void file_sensor_finish(struct sensor *sensor, struct discovery *found);

/* For the back end's table. */
void file_sensor_read(struct sensor *sensor, channel_set wanted, const struct sample_sink *sink);
void file_sensor_close(struct sensor *sensor);
