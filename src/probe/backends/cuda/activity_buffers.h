/* The buffers that CUPTI fills with records. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

#include "probe/connection.h"

extern struct watermark buffers_watermark;

CUptiResult buffers_register(void);
/* Spares CUPTI the zeroing, on the launch path. Take it back before another tool lends buffers. */
void buffers_promise_zeroed(bool zeroed);
/* The next piece of work that arrives is to tell the recorder that tracing is on. */
void buffers_announce_next_record(void);
/* From now on, only work that had ended by now may do so. */
void buffers_limit_announcement(void);
/* Has CUPTI return the buffers whose work has ended. */
void buffers_flush(void);
/* Has it return all of them. False if another tool has taken them over: tracing then ended, for all
 * that is known, at buffers_delivered_until_ns(). */
bool buffers_flush_all(void);
int64_t buffers_delivered_until_ns(void);
