/* CUPTI's callback subscription. Only one tool can hold it, so the probe subscribes only when
 * needed. */
#pragma once

/* Call this once CUPTI is attached. */
void callbacks_open(void);
/* From now on, or from callbacks_open(), each launch leaves a mark on its thread. */
void callbacks_mark_launches(void);
/* Unsubscribes permanently, so that the program's own tool can subscribe. */
void callbacks_close(void);
