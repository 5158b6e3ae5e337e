/* Counts the time once in which launch groups of one account overlap on one GPU.
 *
 * A group stays open while its stream is idle. So a step that uses two streams has two groups that
 * both last the whole step, and their sum would show twice its time and half its power. */
#pragma once

#include "attribute/analysis_sums.h"

struct group_run {
    uint32_t account, kernel, sensor;
    struct span span;
    struct span measured; /* the time that the sensor covers */
};

struct group_overlap {
    VEC(struct group_run) runs; /* that a later group may still overlap */
};

/* Takes a group whose whole time has been added to its account's and its kernel's sums. */
void group_overlap_add(struct group_overlap *overlap, struct group_run run);

/* Takes the overlaps so far out of those sums. No later group may start before the given time. */
void group_overlap_subtract(struct group_overlap *overlap, struct analysis *analysis,
                            int64_t complete_until_ns);

void group_overlap_free(struct group_overlap *overlap);
