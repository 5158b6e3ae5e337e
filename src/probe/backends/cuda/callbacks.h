/* CUPTI's one subscription, which is taken only when something needs it. */
#pragma once

/* CUPTI is ready. */
void callbacks_open(void);
/* From now on, or from callbacks_open(), each launch leaves a mark on its thread. */
void callbacks_mark_launches(void);
/* Gives the subscription up for good, since the program wants it. */
void callbacks_close(void);
