/* Shares out what one sensor measured between launches. A gap before a launch that was queued
 * already is that launch's. The rest goes in equal parts to the threads that were in a region at
 * the time, and then once more, for the call paths, to those that were sampled running.
 * Time in which launches were not traced is shared out apart, since it is no waiting. */
#pragma once

#include "base/vec.h"
#include "energy/estimator.h"

enum claim {
    CLAIM_REGIONS,
    CLAIM_SAMPLES,
    CLAIM_COUNT
};

struct amount {
    double joules, seconds;
};

struct claimants {
    VEC(struct shift {
        int64_t t_ns;
        uint32_t account;
        int32_t change; /* 1 where it comes, -1 where it goes */
    }) shifts;
    size_t done; /* of those */
    bool disordered;
    int64_t present;
    VEC(int32_t) stays; /* by account: how many times over it is present */
    struct amount each; /* what one would have got that was there all along */
};

struct waiting {
    int64_t from_ns, until_ns; /* no piece lies outside these */
    bool of_untraced;
    struct claimants claims[CLAIM_COUNT];
    VEC(struct amount) accounts;
    double total_j; /* of all pieces, claimed or not */
};

/* Whether it shares out the gaps in this state. Those beside another process are nobody's. */
static inline bool waiting_covers(const struct waiting *waiting, enum device_state state)
{
    return state != STATE_SHARED && (state == STATE_UNTRACED) == waiting->of_untraced;
}

/* In any order, but before the pieces of that time. */
void waiting_shift(struct waiting *waiting, enum claim claim, struct shift shift);
void waiting_take(struct waiting *waiting, const struct idle_piece *piece);
/* After which `accounts` holds the result, scaled to what the gaps really came to. */
void waiting_finish(struct waiting *waiting, const struct device_fit *fit);
void waiting_free(struct waiting *waiting);
