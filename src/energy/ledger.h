/* The energy of each kernel, summed over time and devices, with what is known of its errors. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

/* What a device is doing while none of our launches runs. */
enum device_state {
    STATE_UNKNOWN, /* the recording does not tell contexts */
    STATE_CONTEXT,
    STATE_NO_CONTEXT,
    STATE_SHARED,   /* another process uses it */
    STATE_UNTRACED, /* there may be launches that the recording lacks */
    STATE_COUNT
};

enum basis {
    BASIS_MEASURED, /* it runs alone for so long that the sensor simply shows it */
    BASIS_FITTED,   /* the fit tells it from the others */
    BASIS_SPLIT,    /* the fit cannot, so its group's energy is split mostly by time */
};

/* All of these add up over entries. */
struct kernel_entry {
    uint32_t kernel;
    double joules;
    double idle_j;    /* the part that an idle device would have spent too */
    double ceiling_j; /* the most that it can have been */
    double shared_j;  /* the part spent while another process used the device */
    double work_s, own_s, direct_s;
    /* Standard deviations: before the readings were seen, for being pooled with other minor
     * kernels, and for what the model gets wrong. */
    double prior_sd_j, minor_sd_j, model_sd_j;
};

/* What an account's launches spent. */
struct credit {
    double joules, own_s;
    double waited_s; /* in the middle of launches, while other processes had their turns */
};

struct estimate {
    double joules, low_j, high_j; /* a 95% interval */
    double dynamic_j;             /* above idle */
    double own_s;                 /* its time, split evenly during overlap */
    enum basis basis;
};

/* Its arrays hold no pointers, so that they can be sent elsewhere. */
struct ledger {
    VEC(struct ledger_record {
        struct kernel_entry sum;
        double variance_per_s; /* before the scaling by time */
        uint32_t row;          /* in the covariance, plus one; 0 for none */
        bool known;
    }) records; /* by kernel */
    VEC(struct credit) accounts;
    VEC(double) covariance_per_s; /* below the diagonal, row by row */
    uint32_t row_count;
};

struct ledger *ledger_create(void);
void ledger_free(struct ledger *ledger);

/* `covariance` is that of the first `correlated` entries. */
void ledger_enter(struct ledger *ledger, const struct kernel_entry *entries, size_t count,
                  const double *covariance, size_t correlated);
void ledger_credit(struct ledger *ledger, uint32_t account, struct credit credit);
/* Adds another ledger, given the numbers that its kernels and accounts have in this one. */
void ledger_add(struct ledger *ledger, const struct ledger *part, const uint32_t *kernels,
                const uint32_t *accounts);

bool ledger_knows(const struct ledger *ledger, uint32_t kernel);
struct credit ledger_account(const struct ledger *ledger, uint32_t account);
/* Of the sum of distinct kernels that the ledger knows. */
struct estimate ledger_estimate(const struct ledger *ledger, const uint32_t *kernels, size_t count);
/* The same for only so many joules of each. */
struct estimate ledger_estimate_part(const struct ledger *ledger, const uint32_t *kernels,
                                     const double *joules, size_t count);
/* Whether the first surely spent more than the second. */
bool ledger_is_above(const struct ledger *ledger, uint32_t first, uint32_t second);

/* The fit's own covariance, without model error. */
double ledger_covariance(const struct ledger *ledger, uint32_t a, uint32_t b);
double ledger_prior_sd_j(const struct ledger *ledger, uint32_t kernel);
bool ledger_is_resolved(double variance, double prior_sd_j);
