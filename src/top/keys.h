/* What each key does to the view. */
#pragma once

#include "top/view.h"

/* The snapshot may be NULL. Returns false for the key that quits. */
bool keys_apply(struct top_view *view, int key, const struct snapshot *snapshot,
                const struct run_status *status);
