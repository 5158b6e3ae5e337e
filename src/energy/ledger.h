/* The energy of each kernel and account, summed over time and devices, with its uncertainty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"
#include "energy/error_draws.h"

/* What a device is doing while none of our launches runs. */
enum device_state {
    STATE_UNKNOWN, /* the recording has no information on contexts */
    STATE_CONTEXT,
    STATE_NO_CONTEXT,
    STATE_SHARED,   /* another process uses it */
    STATE_UNTRACED, /* there may be launches that the recording lacks */
    STATE_COUNT
};

enum basis {
    BASIS_NONE,     /* no estimate, as for idle time */
    BASIS_MEASURED, /* it runs alone for long enough to read its power directly */
    BASIS_FITTED,   /* the fit separates it from the other kernels */
    BASIS_SPLIT,    /* inseparable, so its group's energy is split mostly by time */
    BASIS_MODEL,    /* a report derives it by a model, which the estimator never does */
    BASIS_REPLAYED, /* bursts in this recording measured its power */
    BASIS_BORROWED, /* bursts in another recording did */
};

/* One kernel's results from one pool. Every field but `kernel` is summed over entries. */
struct kernel_entry {
    uint32_t kernel;
    double joules;
    double idle_j;    /* the part that an idle device would have spent too */
    double floor_j;   /* the same, but never scaled up to the measured energy */
    double ceiling_j; /* an upper bound */
    double foreign_j; /* the part that may be another process's */
    double ceded_j;   /* as in struct credit */
    double work_s;    /* its time, less the stretching by overlap */
    double own_s;     /* its time, split evenly during overlap */
    double direct_s;  /* the part of own_s in runs long enough to read directly */
    /* Standard deviations: of the prior, from sharing a column with other minor kernels, and of the
     * model error. */
    double prior_sd_j, minor_sd_j, model_sd_j;
    double misfit_sd_j; /* from a fit that misses the readings widely */
    double idle_sd_j;   /* the standard deviation of idle_j */
    /* The parts of `joules` with a known power, and with one that the readings contradicted. */
    double replayed_j, borrowed_j, dropped_j;
};

/* What an account's launches spent. */
struct credit {
    double joules, own_s;
    double waited_s; /* inside launches, while other processes had the device */
    double unsure_s; /* the part of that in launches whose work only the time slices tell */
    /* What they spent besides, if launches that seemed to lose time to an unrecorded process were
     * really longer. It raises only the upper end of an interval. */
    double ceded_j;
};

void credit_add(struct credit *sum, struct credit part);

#define Z_95 1.96 /* standard deviations to each side of a 95% interval */

struct estimate {
    double joules, low_j, high_j; /* a 95% interval */
    double dynamic_j;             /* above idle */
    double own_s;                 /* its time, split evenly during overlap */
    enum basis basis;
};

struct dynamic_energy {
    double joules, sd_j; /* above idle */
};

/* The arguments of calls that write to a ledger. */
struct ledger_journal {
    VEC(struct journal_entries {
        struct kernel_entry *entries;
        size_t count;
        double *covariance;
        size_t correlated;
    }) entries;
    VEC(struct journal_credit {
        uint32_t account;
        struct credit credit;
    }) credits;
    VEC(struct journal_error {
        uint32_t account;
        struct error_draws watts;
        double seconds;
    }) errors;
};

/* The arrays of sums hold no pointers, so they can be copied to another process. */
struct ledger {
    VEC(struct ledger_record {
        struct kernel_entry sum;
        double variance_per_s; /* the sum of variance / work_s over entries */
        uint32_t row;          /* in the covariance, plus one; 0 for none */
        bool known;
    }) records; /* by kernel */
    VEC(struct credit) accounts;
    /* In joules, by account: the error of its part of its kernel's energy. It may be shorter. */
    VEC(struct error_draws) account_errors;
    VEC(double) covariance_per_s; /* below the diagonal, row by row */
    uint32_t row_count;

    bool is_deferred;
    struct ledger_journal journal;
};

struct ledger *ledger_create(void);
void ledger_free(struct ledger *ledger);

/* Sums of floating-point numbers depend on their order. So each thread writes to a deferred ledger,
 * which only keeps a journal, and one thread applies the journals in a fixed order. */
struct ledger *ledger_create_deferred(void);
struct ledger_journal ledger_take_journal(struct ledger *deferred);
/* Frees the journal. */
void ledger_apply_journal(struct ledger *ledger, struct ledger_journal *journal);

/* `covariance` is that of the first `correlated` entries. */
void ledger_enter(struct ledger *ledger, const struct kernel_entry *entries, size_t count,
                  const double *covariance, size_t correlated);
void ledger_credit(struct ledger *ledger, uint32_t account, struct credit credit);
void ledger_add_error(struct ledger *ledger, uint32_t account, const struct error_draws *watts,
                      double seconds);
/* Adds `part`. `kernels` and `accounts` map its numbers to those of `ledger`. */
void ledger_add(struct ledger *ledger, const struct ledger *part, const uint32_t *kernels,
                const uint32_t *accounts);

bool ledger_knows(const struct ledger *ledger, uint32_t kernel);
struct credit ledger_account(const struct ledger *ledger, uint32_t account);
/* The estimate for a sum of kernels, which must be distinct and known to the ledger. */
struct estimate ledger_estimate(const struct ledger *ledger, const uint32_t *kernels, size_t count);
/* The estimate for a subset of those kernels' launches, which spent joules[i] in kernel i.
 * `division_sd_j` is that of the sum of their accounts' errors. The caller adds their `ceded_j`
 * to `high_j`. */
struct estimate ledger_estimate_part(const struct ledger *ledger, const uint32_t *kernels,
                                     const double *joules, size_t count, double division_sd_j);
/* The sum of weights[i] times kernel i's joules above idle. Weights may be negative. The kernels
 * must be distinct and known to the ledger. */
struct dynamic_energy ledger_dynamic_sum(const struct ledger *ledger, const uint32_t *kernels,
                                         const double *weights, size_t count);
/* Whether most of a kernel's energy had a known power that was dropped or withdrawn. */
bool ledger_dropped_known_power(const struct ledger *ledger, uint32_t kernel);
/* Whether the first kernel spent more than the second, by more than the 95% margin of the
 * difference, and whatever part of their energy is another process's. */
bool ledger_is_above(const struct ledger *ledger, uint32_t first, uint32_t second);

/* The covariance of two kernels' joules in the fit, without model error. */
double ledger_covariance(const struct ledger *ledger, uint32_t a, uint32_t b);
double ledger_prior_sd_j(const struct ledger *ledger, uint32_t kernel);
bool ledger_is_resolved(double variance, double prior_sd_j);
