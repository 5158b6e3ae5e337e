/* Acquires the sensors' leases, and carries readings from the sampler's thread to the writer. */
#pragma once

#include "record/ingest/probe_server.h"

/* `choice` is as for sensors_discover(). Returns NULL, with the reason, where there is no sensor.
 */
struct sensor_feed *sensor_feed_open(const char *choice, struct error *why_none);
/* `lease_scope` is as for lease_acquire(), or NULL outside a parallel job. */
bool sensor_feed_start(struct sensor_feed *feed, const char *lease_scope, const char *job_tag,
                       struct error *error);
/* Call it once before the program starts, and then regularly. */
void sensor_feed_serve(struct sensor_feed *feed, const struct probe_server *server,
                       struct writer *writer);
/* Waits for the readings that cover the present, and writes them. */
void sensor_feed_finish(struct sensor_feed *feed, const struct probe_server *server,
                        struct writer *writer);
/* Only after the writer is closed, since that refers to the sensors' IDs. */
void sensor_feed_free(struct sensor_feed *feed);
