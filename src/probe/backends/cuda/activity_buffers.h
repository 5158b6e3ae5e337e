/* The buffers that CUPTI fills with records. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

#include "probe/connection.h"

extern struct watermark buffers_watermark;

CUptiResult buffers_register(void);
/* Tells CUPTI that buffers arrive zeroed, which saves time on the launch path. Turn it off before
 * another tool supplies buffers. */
void buffers_promise_zeroed(bool zeroed);
/* Tells the recorder that tracing is on when the next activity record arrives. */
void buffers_announce_next_record(void);
/* Restricts that announcement to work that has already ended. */
void buffers_limit_announcement(void);
/* Flushes the buffers whose work has ended. */
void buffers_flush(void);
/* Flushes all buffers. Returns false if another tool has replaced our callbacks; the trace is then
 * known to be complete only until buffers_delivered_until_ns(). */
bool buffers_flush_all(void);
int64_t buffers_delivered_until_ns(void);
