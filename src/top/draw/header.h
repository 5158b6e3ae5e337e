/* The top of a frame: the state of the recording, the totals of the window, and the power graph. */
#pragma once

#include "top/draw/line.h"
#include "top/figures/refresher.h"

/* The snapshot may be NULL. `news` says whether it answers the query. */
void header_print_status(struct screen *screen, const struct snapshot *snapshot, struct query query,
                         const struct news *news);
void header_print_totals(struct screen *screen, const struct snapshot *snapshot);
/* It takes `height` lines, of which the last is the time axis. The sensors are listed beside it. */
void header_print_graph(struct screen *screen, const struct snapshot *snapshot, int height);
