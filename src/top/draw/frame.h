/* Lays out a whole frame, for a terminal or as plain text. */
#pragma once

#include "top/draw/line.h"
#include "top/figures/refresher.h"
#include "top/view.h"

/* Fills the screen. The snapshot may be NULL. It scrolls the view so that the cursor is in sight.
 */
void frame_draw(struct screen *screen, const struct snapshot *snapshot, struct top_view *view,
                const struct news *news);
/* The largest rows of the view's list, and a row for all the others. */
void frame_print_list(struct screen *screen, const struct snapshot *snapshot,
                      const struct top_view *view, size_t max_rows);
/* The notes that matter to these topics, after an empty line. */
void frame_print_notes(struct screen *screen, const struct snapshot *snapshot, unsigned topics);
