/* Errors from different pools or devices may be fully correlated, because the same prior decides
 * whatever the readings leave open. So they are summed by covariance intersection (Julier and
 * Uhlmann, 1997), weighted by each kernel's share of time: C = sqrt(T T') * sum of C_i / sqrt(T_i
 * T_i'). For a kernel that behaves the same throughout, standard deviations then add. */
#include "energy/ledger.h"

#include <math.h>

#define MAX_CORRELATED 1024
#define MAX_RESOLVED_SD 0.25 /* of the prior's standard deviation */
#define MIN_DIRECT_SHARE 0.8
#define MIN_KNOWN_SHARE 0.8
/* Of the energy. Model errors that cancel in a kernel's total remain in a subset of its launches.
 */
#define SUBSET_ERROR 0.005
/* Of the energy above idle. Nested origins' priors add up, but two subsets hardly differ by more.
 */
#define MAX_DIVISION_ERROR 0.35
#define MAX_DIRECT_ERROR 0.03 /* of the energy; a less sure figure is not called measured */

struct ledger *ledger_create(void)
{
    return new_array(1, sizeof(struct ledger));
}

struct ledger *ledger_create_deferred(void)
{
    struct ledger *ledger = ledger_create();
    ledger->is_deferred = true;
    return ledger;
}

static void journal_free(struct ledger_journal *journal)
{
    VEC_EACH (call, &journal->entries) {
        free(call->entries);
        free(call->covariance);
    }
    VEC_FREE(&journal->entries);
    VEC_FREE(&journal->credits);
    VEC_FREE(&journal->errors);
}

struct ledger_journal ledger_take_journal(struct ledger *deferred)
{
    struct ledger_journal journal = deferred->journal;
    deferred->journal = (struct ledger_journal){0};
    return journal;
}

void ledger_apply_journal(struct ledger *ledger, struct ledger_journal *journal)
{
    VEC_EACH (call, &journal->entries)
        ledger_enter(ledger, call->entries, call->count, call->covariance, call->correlated);
    VEC_EACH (call, &journal->credits)
        ledger_credit(ledger, call->account, call->credit);
    VEC_EACH (call, &journal->errors)
        ledger_add_error(ledger, call->account, &call->watts, call->seconds);
    journal_free(journal);
}

void ledger_free(struct ledger *ledger)
{
    journal_free(&ledger->journal);
    VEC_FREE(&ledger->records);
    VEC_FREE(&ledger->accounts);
    VEC_FREE(&ledger->account_errors);
    VEC_FREE(&ledger->covariance_per_s);
    free(ledger);
}

static double *covariance_cell(const struct ledger *ledger, uint32_t kernel_a, uint32_t kernel_b)
{
    size_t a = ledger->records.items[kernel_a].row, b = ledger->records.items[kernel_b].row;
    size_t row = MAX(a, b) - 1, column = MIN(a, b) - 1;
    return a && b ? &ledger->covariance_per_s.items[row * (row - 1) / 2 + column] : NULL;
}

static void add_entry(struct kernel_entry *sum, const struct kernel_entry *entry, double share)
{
    sum->joules += share * entry->joules;
    sum->idle_j += share * entry->idle_j;
    sum->floor_j += share * entry->floor_j;
    sum->ceiling_j += share * entry->ceiling_j;
    sum->foreign_j += share * entry->foreign_j;
    sum->ceded_j += share * entry->ceded_j;
    sum->work_s += share * entry->work_s;
    sum->own_s += share * entry->own_s;
    sum->direct_s += share * entry->direct_s;
    sum->prior_sd_j += share * entry->prior_sd_j;
    sum->minor_sd_j += share * entry->minor_sd_j;
    sum->model_sd_j += share * entry->model_sd_j;
    sum->misfit_sd_j += share * entry->misfit_sd_j;
    sum->idle_sd_j += share * entry->idle_sd_j;
    sum->replayed_j += share * entry->replayed_j;
    sum->borrowed_j += share * entry->borrowed_j;
    sum->dropped_j += share * entry->dropped_j;
}

static void assign_row(struct ledger *ledger, struct ledger_record *record)
{
    if (record->row || ledger->row_count == MAX_CORRELATED)
        return;
    VEC_EXTEND(&ledger->covariance_per_s, ledger->covariance_per_s.count + ledger->row_count);
    record->row = ++ledger->row_count;
}

void ledger_enter(struct ledger *ledger, const struct kernel_entry *entries, size_t count,
                  const double *covariance, size_t correlated)
{
    if (ledger->is_deferred) {
        VEC_PUSH(&ledger->journal.entries,
                 (struct journal_entries){
                     copy_array(entries, count, sizeof *entries), count,
                     copy_array(covariance, correlated * correlated, sizeof *covariance),
                     correlated});
        return;
    }
    for (size_t a = 0; a < count; a++) {
        if (entries[a].work_s <= 0)
            continue;
        VEC_EXTEND(&ledger->records, (size_t)entries[a].kernel + 1);
        struct ledger_record *record = &ledger->records.items[entries[a].kernel];
        record->known = true;
        add_entry(&record->sum, &entries[a], 1);
        if (a >= correlated)
            continue;
        record->variance_per_s += fmax(covariance[a * correlated + a], 0) / entries[a].work_s;
        assign_row(ledger, record);
        for (size_t b = 0; b < a; b++) {
            double *cell = entries[b].work_s > 0
                               ? covariance_cell(ledger, entries[a].kernel, entries[b].kernel)
                               : NULL;
            if (cell)
                *cell +=
                    covariance[a * correlated + b] / sqrt(entries[a].work_s * entries[b].work_s);
        }
    }
}

void credit_add(struct credit *sum, struct credit part)
{
    sum->joules += part.joules;
    sum->own_s += part.own_s;
    sum->waited_s += part.waited_s;
    sum->unsure_s += part.unsure_s;
    sum->ceded_j += part.ceded_j;
}

void ledger_credit(struct ledger *ledger, uint32_t account, struct credit credit)
{
    if (ledger->is_deferred) {
        VEC_PUSH(&ledger->journal.credits, (struct journal_credit){account, credit});
        return;
    }
    VEC_EXTEND(&ledger->accounts, (size_t)account + 1);
    credit_add(&ledger->accounts.items[account], credit);
}

void ledger_add_error(struct ledger *ledger, uint32_t account, const struct error_draws *watts,
                      double seconds)
{
    if (ledger->is_deferred) {
        VEC_PUSH(&ledger->journal.errors, (struct journal_error){account, *watts, seconds});
        return;
    }
    VEC_EXTEND(&ledger->account_errors, (size_t)account + 1);
    draws_add(&ledger->account_errors.items[account], watts, seconds);
}

void ledger_add(struct ledger *ledger, const struct ledger *part, const uint32_t *kernels,
                const uint32_t *accounts)
{
    for (uint32_t a = 0; a < part->records.count; a++) {
        const struct ledger_record *added = &part->records.items[a];
        if (!added->known)
            continue;
        VEC_EXTEND(&ledger->records, (size_t)kernels[a] + 1);
        struct ledger_record *record = &ledger->records.items[kernels[a]];
        record->known = true;
        add_entry(&record->sum, &added->sum, 1);
        record->variance_per_s += added->variance_per_s;
        if (added->row)
            assign_row(ledger, record);
        for (uint32_t b = 0; added->row && b < a; b++) {
            const double *from = covariance_cell(part, a, b);
            double *to = from ? covariance_cell(ledger, kernels[a], kernels[b]) : NULL;
            if (to)
                *to += *from;
        }
    }
    for (size_t i = 0; i < part->accounts.count; i++)
        ledger_credit(ledger, accounts[i], part->accounts.items[i]);
    for (size_t i = 0; i < part->account_errors.count; i++)
        ledger_add_error(ledger, accounts[i], &part->account_errors.items[i], 1);
}

bool ledger_knows(const struct ledger *ledger, uint32_t kernel)
{
    return kernel < ledger->records.count && ledger->records.items[kernel].known;
}

struct credit ledger_account(const struct ledger *ledger, uint32_t account)
{
    return account < ledger->accounts.count ? ledger->accounts.items[account] : (struct credit){0};
}

double ledger_covariance(const struct ledger *ledger, uint32_t a, uint32_t b)
{
    const struct ledger_record *first = &ledger->records.items[a],
                               *second = &ledger->records.items[b];
    if (a == b)
        return first->variance_per_s * first->sum.work_s + pow(first->sum.minor_sd_j, 2) +
               pow(first->sum.misfit_sd_j, 2);
    const double *cell = covariance_cell(ledger, a, b);
    return cell ? *cell * sqrt(first->sum.work_s * second->sum.work_s) : 0;
}

double ledger_prior_sd_j(const struct ledger *ledger, uint32_t kernel)
{
    return ledger->records.items[kernel].sum.prior_sd_j;
}

bool ledger_is_resolved(double variance, double prior_sd_j)
{
    return variance < pow(MAX_RESOLVED_SD * prior_sd_j, 2);
}

static double share_of(const struct ledger *ledger, const uint32_t *kernels, const double *joules,
                       size_t i)
{
    double whole_j = ledger->records.items[kernels[i]].sum.joules;
    return joules && whole_j > 0 ? fmin(joules[i] / whole_j, 1) : 1;
}

struct estimate ledger_estimate(const struct ledger *ledger, const uint32_t *kernels, size_t count)
{
    struct estimate estimate = ledger_estimate_part(ledger, kernels, NULL, count, 0);
    for (size_t i = 0; i < count; i++)
        estimate.high_j += ledger->records.items[kernels[i]].sum.ceded_j;
    return estimate;
}

struct estimate ledger_estimate_part(const struct ledger *ledger, const uint32_t *kernels,
                                     const double *joules, size_t count, double division_sd_j)
{
    struct kernel_entry sum = {0};
    double variance = 0, model_variance = 0, subset_j = 0, divided_j = 0;
    for (size_t a = 0; a < count; a++) {
        const struct ledger_record *record = &ledger->records.items[kernels[a]];
        double share = share_of(ledger, kernels, joules, a);
        add_entry(&sum, &record->sum, share);
        model_variance += pow(share * record->sum.model_sd_j, 2);
        subset_j += SUBSET_ERROR * (1 - share) * share * record->sum.joules;
        divided_j += (1 - share) * share * fmax(record->sum.joules - record->sum.idle_j, 0);
        variance += share * share * ledger_covariance(ledger, kernels[a], kernels[a]);
        for (size_t b = 0; record->row && b < a; b++)
            variance += 2 * share * share_of(ledger, kernels, joules, b) *
                        ledger_covariance(ledger, kernels[a], kernels[b]);
    }
    model_variance += subset_j * subset_j;
    division_sd_j = fmin(division_sd_j, MAX_DIVISION_ERROR * divided_j);
    variance += division_sd_j * division_sd_j;
    bool is_direct = sum.direct_s > MIN_DIRECT_SHARE * sum.own_s && sum.foreign_j == 0;
    bool is_divided_well = hypot(division_sd_j, sum.misfit_sd_j) <= MAX_DIRECT_ERROR * sum.joules;
    double margin_j = Z_95 * sqrt(fmax(variance, 0) + model_variance);
    const double min_idle_share = 0.9; /* idle power is an estimate too */
    double floor_j = fmin(sum.floor_j * min_idle_share, sum.joules) - sum.foreign_j;
    struct estimate estimate = {
        .joules = sum.joules,
        .low_j = fmax(fmax(sum.joules - margin_j - sum.foreign_j, floor_j), 0),
        .high_j = fmax(fmin(sum.joules + margin_j, sum.ceiling_j), sum.joules),
        .dynamic_j = sum.joules - sum.idle_j,
        .own_s = sum.own_s,
        .basis = ledger_is_resolved(variance, sum.prior_sd_j) ? BASIS_FITTED : BASIS_SPLIT};
    if (!is_divided_well) {
        if (division_sd_j > MAX_DIVISION_ERROR * divided_j / 2)
            estimate.basis = BASIS_SPLIT;
        return estimate;
    }
    if (is_direct)
        estimate.basis = BASIS_MEASURED;
    else if (sum.replayed_j + sum.borrowed_j > MIN_KNOWN_SHARE * sum.joules)
        estimate.basis = sum.replayed_j >= sum.borrowed_j ? BASIS_REPLAYED : BASIS_BORROWED;
    return estimate;
}

struct dynamic_energy ledger_dynamic_sum(const struct ledger *ledger, const uint32_t *kernels,
                                         const double *weights, size_t count)
{
    double joules = 0, variance = 0, idle_sd_j = 0;
    for (size_t a = 0; a < count; a++) {
        const struct kernel_entry *sum = &ledger->records.items[kernels[a]].sum;
        joules += weights[a] * (sum->joules - sum->idle_j);
        idle_sd_j += weights[a] * sum->idle_sd_j;
        variance += pow(weights[a] * sum->model_sd_j, 2);
        for (size_t b = 0; b < count; b++)
            variance += weights[a] * weights[b] * ledger_covariance(ledger, kernels[a], kernels[b]);
    }
    return (struct dynamic_energy){joules, sqrt(fmax(variance, 0) + idle_sd_j * idle_sd_j)};
}

bool ledger_dropped_known_power(const struct ledger *ledger, uint32_t kernel)
{
    const struct kernel_entry *sum = &ledger->records.items[kernel].sum;
    return sum->dropped_j > sum->joules / 2;
}

bool ledger_is_above(const struct ledger *ledger, uint32_t first, uint32_t second)
{
    const struct kernel_entry *a = &ledger->records.items[first].sum;
    const struct kernel_entry *b = &ledger->records.items[second].sum;
    double variance = ledger_covariance(ledger, first, first) + pow(a->model_sd_j, 2) +
                      ledger_covariance(ledger, second, second) + pow(b->model_sd_j, 2) -
                      2 * ledger_covariance(ledger, first, second);
    return (a->joules - a->foreign_j) - (b->joules + b->ceded_j) > Z_95 * sqrt(fmax(variance, 0));
}
