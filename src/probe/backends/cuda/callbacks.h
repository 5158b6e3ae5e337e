/* CUPTI's one subscription, which is taken only when something needs it. */
#pragma once

/* CUPTI is ready. */
void callbacks_open(void);
/* Gives the subscription up for good, since the program wants it. */
void callbacks_close(void);
