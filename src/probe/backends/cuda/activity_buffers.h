/* The buffers that CUPTI fills with records. */
#pragma once

#include <cupti.h>
#include <stdbool.h>

#include "probe/connection.h"
#include "probe/device/late_start.h"

extern struct watermark buffers_watermark;
extern struct late_start buffers_late_start;

CUptiResult buffers_register(void);
/* Tells CUPTI that buffers arrive zeroed, which saves time on the launch path. Turn it off before
 * another tool supplies buffers. */
void buffers_promise_zeroed(bool zeroed);
/* Begins a late start, which the records of the buffers that are lent from now on will end. */
void buffers_start_late(void);
/* Call these just before the records of launches are enabled, and before they are disabled. */
void buffers_begin_stretch(void);
void buffers_end_stretch(void);
bool buffers_all_returned(void);
/* Whether CUPTI has dropped any record so far. */
bool buffers_have_dropped(void);
/* After the first, the second is true until the buffers that CUPTI held then have come back. */
void buffers_await_lent(void);
bool buffers_awaited(void);
/* Flushes the buffers whose work has ended. */
void buffers_flush(void);
/* Flushes all buffers. Returns false if another tool has replaced our callbacks; the trace is then
 * known to be complete only until buffers_delivered_until_ns(). */
bool buffers_flush_all(void);
int64_t buffers_delivered_until_ns(void);
