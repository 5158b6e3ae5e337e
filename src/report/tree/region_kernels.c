#include "report/tree/region_kernels.h"

#include <math.h>

#include "report/account_totals.h"
#include "report/views/kernel.h"

#define PART(member) FIELD(struct region_kernel_row, member)

/* clang-format off */
static const struct field columns[] = {
    TALLY_COLUMNS, PART(joules_low), PART(joules_high), PART(watts),
    ENUM_FIELD(struct region_kernel_row, basis, basis_labels),
    ENUM_FIELD(struct region_kernel_row, kind, kind_labels), PART(symbol), PART(region),
    PART(inclusive), {0}};
/* clang-format on */

const struct table_type region_kernel_table = {"region_kernels", columns,
                                               sizeof(struct region_kernel_row)};

/* It is hashed as bytes, so it has no padding. */
struct part_key {
    uint32_t node, kernel, inclusive;
};

struct part {
    struct part_key key;
    struct account_totals totals;
    struct error_draws error;
};

struct parts {
    struct intern keys;
    VEC(struct part) all;
};

static void add_account(struct parts *parts, const struct analysis *analysis, uint32_t account,
                        struct part_key key)
{
    uint32_t index = intern_bytes(&parts->keys, &key, sizeof key);
    if (index == parts->all.count)
        VEC_PUSH(&parts->all, (struct part){key});
    struct part *part = &parts->all.items[index];
    totals_add_work(&part->totals, analysis, account);
    if (account < analysis->ledger->account_errors.count)
        draws_add(&part->error, &analysis->ledger->account_errors.items[account], 1);
}

static struct region_kernel_row row_of(const struct analysis *analysis, const struct part *part,
                                       const struct kernel_row *kernel)
{
    const struct account_totals *totals = &part->totals;
    struct region_kernel_row row = {{kernel->tally.name, totals->launches, totals->launch_s, NAN},
                                    .joules_low = NAN,
                                    .joules_high = NAN,
                                    .watts = NAN,
                                    .kind = kernel->kind,
                                    .symbol = kernel->symbol,
                                    .inclusive = part->key.inclusive};
    if (!ledger_knows(analysis->ledger, part->key.kernel) || !(totals->joules > 0))
        return row;
    struct estimate estimate = ledger_estimate_part(analysis->ledger, &part->key.kernel,
                                                    &totals->joules, 1, draws_sd(&part->error));
    row.tally.joules = totals->joules;
    row.joules_low = totals->joules - (estimate.joules - estimate.low_j);
    row.joules_high = totals->joules + (estimate.high_j - estimate.joules) + totals->ceded_j;
    row.watts = totals_watts(totals, totals->launch_s);
    /* A part is no firmer than the whole. */
    row.basis = kernel->basis == BASIS_SPLIT ? BASIS_SPLIT : estimate.basis;
    return row;
}

/* By kernel; NULL for one without a row. */
static const struct kernel_row **find_kernel_rows(const struct profile *profile,
                                                  const struct analysis *analysis)
{
    const struct kernel_row **rows = new_array(analysis->kernels.count, sizeof(void *));
    VEC_EACH (row, kernel_rows(profile)) {
        uint32_t kernel = intern_find_string(&analysis->symbols, row->symbol);
        if (kernel != INTERN_ABSENT && kind_is_work(row->kind))
            rows[kernel] = row;
    }
    return rows;
}

void region_kernels_build(struct profile *profile, const struct analysis *analysis,
                          const struct tree *tree, const uint32_t *nodes, const size_t *row_of_node)
{
    struct parts parts = {0};
    for (uint32_t id = 0; id < analysis->accounts.all.count; id++) {
        const struct account *account = &analysis->accounts.all.items[id];
        if (!account_is_of_work(account) || !account->key.symbol || nodes[id] == TREE_ROOT)
            continue;
        uint32_t kernel = account->key.kernel;
        add_account(&parts, analysis, id, (struct part_key){nodes[id], kernel, false});
        for (uint32_t node = nodes[id]; node != TREE_ROOT;
             node = tree->nodes.items[node].key.parent)
            add_account(&parts, analysis, id, (struct part_key){node, kernel, true});
    }
    const struct kernel_row **kernels = find_kernel_rows(profile, analysis);
    VEC(struct region_kernel_row) *rows = profile_rows(profile, &region_kernel_table);
    VEC_EACH (part, &parts.all) {
        size_t region = row_of_node[part->key.node];
        bool ran = part->totals.launches > 0 || part->totals.launch_s > 0;
        if (!ran || region == SIZE_MAX || !kernels[part->key.kernel])
            continue;
        VEC_PUSH(rows, row_of(analysis, part, kernels[part->key.kernel]));
        VEC_LAST(rows)->region = (int64_t)region;
    }
    free(kernels);
    VEC_FREE(&parts.all);
    intern_free(&parts.keys);
}
