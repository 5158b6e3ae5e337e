/* Sorts launches into classes, and gives the largest classes a column in the regression.
 *
 * A class is the launches that are assumed to draw the same power: one kernel, at about one size
 * and duration. Classes keep their numbers from window to window. */
#pragma once

#include "base/intern.h"
#include "energy/window/window.h"

#define RECENT_DURATIONS 9

/* Classes that belong to no one kernel. They are the first columns of every window. */
enum {
    CLASS_IDLE,
    CLASS_OTHERS,
    CLASS_MINOR, /* all the classes that are too small for a column of their own */
};

struct class_key {
    uint32_t kernel;
    int32_t role, threads_bin, duration_bin;
    int32_t basis; /* of its known power; threads_bin is then the target */
};

struct shape_history {
    struct shape shape;
    float alone_s[RECENT_DURATIONS]; /* of the latest launches that had the device to themselves */
    uint32_t alone_count;
    /* For one window. */
    int64_t window_ns;
    float typical_s;
    bool steady; /* its launches do the same amount of work */
    struct occupancy occupancy;
    struct power_hint typical_hint;
    uint32_t last_cell;
    struct shape_sums {
        double seconds; /* of the device, by the launches' shares */
        float last_s;
        uint32_t launches, preempted;
        uint32_t changes; /* launches whose duration is unlike that of the one before */
    } sums;
};

struct classes {
    VEC(struct shape_history) shapes;
    struct intern keys;
    VEC(struct unknown) unknowns; /* by class */
    struct intern asked;          /* the shapes and durations whose known power was asked for */
    VEC(struct known_answer {
        struct known_power power;
        uint32_t class;
    }) answers;
};

void classes_init(struct classes *classes);
void classes_free(struct classes *classes);
/* Adds the class if it is new. */
uint32_t classes_find(struct classes *classes, struct class_key key, enum unknown_kind kind);

static inline const struct shape *classes_shape(const struct classes *classes,
                                                const struct launch *launch)
{
    return &classes->shapes.items[launch->shape].shape;
}

/* Call after overlap_resolve(). Sets the launches' `height`, `cell` and `fixed_order`, and the
 * window's cells and columns. */
void classes_assign(struct classes *classes, struct window *window);
