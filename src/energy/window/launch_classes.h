/* A class is the launches that are taken to draw the same power: one kernel, at about one size and
 * duration. Classes keep their numbers from window to window. */
#pragma once

#include "base/intern.h"
#include "energy/window/window.h"

#define RECENT_DURATIONS 9

/* Classes that stand for no kernel. Every window has them, as the columns of the same numbers. */
enum {
    CLASS_IDLE,
    CLASS_OTHERS,
    CLASS_MINOR, /* all that is too little in a window for a column of its own */
};

struct shape_history {
    struct shape shape;
    float alone_s[RECENT_DURATIONS]; /* of the latest launches that had the device to themselves */
    uint32_t alone_count;
    /* For one window. */
    int64_t window_ns;
    float typical_s;
    bool steady; /* its launches do the same amount of work */
    uint32_t last_cell, last_account;
};

struct classes {
    VEC(struct shape_history) shapes;
    struct intern keys;
    VEC(struct unknown) unknowns; /* by class */
};

void classes_init(struct classes *classes);
void classes_free(struct classes *classes);

static inline const struct shape *classes_shape(const struct classes *classes,
                                                const struct launch *launch)
{
    return &classes->shapes.items[launch->shape].shape;
}

/* After overlap_resolve(): sets the launches' `height`, `cell` and `routine`, and the window's
 * columns. */
void classes_assign(struct classes *classes, struct window *window);
