/* The classes of a pool, with what is known of each before the readings are used. */
#pragma once

#include "energy/pooling/pool.h"

/* In order of how much a prior claims. */
enum prior_source {
    PRIOR_BROAD,
    PRIOR_SHAPE, /* from the launches' duration and grid */
    PRIOR_KNOWN, /* from bursts */
};

struct pooled_class {
    struct unknown unknown;
    double column_s;             /* its weight in the regression */
    double clocked_s, log_mhz_s; /* the part of its work with a known SM clock, and that clock */
    struct power_hint hint;
    struct exposure exposure;
    bool has_siblings;             /* its kernel also runs in another class */
    bool shape_holds, known_holds; /* it has that prior, and the readings do not contradict it */
    double fit_sd_w;               /* of its power, under the broad priors and without confusion */
    bool separable;                /* the readings resolve it without any narrow prior */
    double widened_by;             /* a relative standard deviation, added by the self-check */
    uint32_t process_group;        /* from 1; 0 if any process may launch it */
};

/* A class's index here is its slot. The first three slots are the same as their classes. */
struct pooled_classes {
    const struct pool *pool;
    double limit_w, idle_w;
    double mean_mhz;
    double suspect_share; /* from the self-check */
    size_t count;
    struct pooled_class *items;
    size_t process_groups;
};

/* The caller frees `items`. */
struct pooled_classes pooled_classes_make(const struct pool *pool, const struct classes *classes,
                                          double limit_w, double idle_w);
/* Sets `has_siblings`. Call it once the classes have what the history knows of them. */
void pooled_find_siblings(struct pooled_classes *classes);
size_t pooled_slot(const struct pooled_classes *classes, const struct window_stats *stats,
                   size_t column);
/* A new array: each class's best prior that still holds, up to `best`. */
struct power_prior *pooled_priors(const struct pooled_classes *classes, enum prior_source best);

static inline bool pooled_same_kernel(const struct pooled_class *a, const struct pooled_class *b)
{
    return a->unknown.kind == UNKNOWN_WORK && a->unknown.kernel != NO_KERNEL &&
           a->unknown.kernel == b->unknown.kernel && a->hint.work_s > 0 && b->hint.work_s > 0;
}
