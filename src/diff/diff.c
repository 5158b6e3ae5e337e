#include "diff/diff.h"

#include <math.h>

#include "diff/row_matrix.h"
#include "power/sensor_role.h"
#include "report/cost/run_cost.h"
#include "report/tree/tree_row.h"
#include "report/views/kernel.h"

#define SERVING_ROW "[serving]"

const char *const diff_kind_labels[] = {"total", "kernel", "region", "each", NULL};

static struct cell cell_of(struct tally tally, double low_j, double high_j, enum basis basis)
{
    return (struct cell){tally.calls,
                         {tally.joules, (high_j - low_j) / 2},
                         {tally.seconds},
                         .split = basis == BASIS_SPLIT};
}

static void add_run(struct row_matrix *matrix, size_t run, const struct profile *profile)
{
    row_matrix_add(matrix, run, (struct row_key){TOTAL_ROW, DIFF_TOTAL},
                   (struct cell){NAN, {profile->run.joules}, {profile->run.seconds}});
    VEC_EACH (row, kernel_rows(profile))
        if (row->kind != KIND_REPLAY)
            row_matrix_add(matrix, run, (struct row_key){row->tally.name, DIFF_KERNEL},
                           cell_of(row->tally, row->joules_low, row->joules_high, row->basis));
    VEC(uint32_t) parents = {0}; /* by depth */
    VEC_EACH (row, region_rows(profile)) {
        if (!kind_is_region(row->kind))
            continue;
        VEC_EXTEND(&parents, (size_t)row->depth + 2);
        parents.items[row->depth + 1] = row_matrix_add(
            matrix, run, (struct row_key){row->path, DIFF_REGION, parents.items[row->depth]},
            cell_of(row->tally, row->joules_low, row->joules_high, row->basis));
    }
    VEC_FREE(&parents);
}

static const struct token_row *find_tokens(const struct profile *profile,
                                           const struct token_row *like)
{
    VEC_EACH (row, token_rows(profile))
        if (text_equal(row->tally.name, like->tally.name) && text_equal(row->unit, like->unit))
            return row;
    return NULL;
}

static struct change test_tokens(const struct quantity *joules)
{
    /* As the total is tested, and outside the budget of the rows. */
    return quantity_change(joules, (struct change_test){TOTAL_ENERGY_ALPHA});
}

static void compare_serving(struct diff *diff)
{
    struct quantity joules = {diff->drift_percent};
    for (size_t run = 0; run < diff_run_count(diff); run++) {
        const struct serving *serving = &diff_run(diff, run)->serving;
        if (!serving->present || !(serving->output_tokens > 0))
            return;
        quantity_add(&joules, run >= diff->before.count,
                     (struct figure){serving->joules / serving->output_tokens});
    }
    VEC_PUSH(&diff->tokens,
             (struct token_change){SERVING_ROW, "output tokens", test_tokens(&joules)});
}

static void compare_tokens(struct diff *diff, const struct token_row *first)
{
    struct token_change change = {first->tally.name, first->unit};
    struct quantity joules = {diff->drift_percent};
    for (size_t run = 0; run < diff_run_count(diff); run++) {
        const struct token_row *row = find_tokens(diff_run(diff, run), first);
        if (!row)
            return;
        quantity_add(&joules, run >= diff->before.count,
                     (struct figure){row->joules_per_unit,
                                     row->margin_percent / 100 * row->joules_per_unit});
        change.split |= row->basis == BASIS_SPLIT;
        change.launched_nothing |= row->launched_nothing;
    }
    change.energy = test_tokens(&joules);
    VEC_PUSH(&diff->tokens, change);
}

struct diff diff_compare(struct side before, struct side after, double drift_percent)
{
    struct diff diff = {before, after, drift_percent};
    struct row_matrix matrix = {before.count, diff_run_count(&diff), drift_percent,
                                TOTAL_ENERGY_ALPHA};
    for (size_t run = 0; run < matrix.run_count; run++)
        add_run(&matrix, run, diff_run(&diff, run));
    diff.rows = row_matrix_compare(&matrix, &diff.notes);
    if (diff_tariff(&diff)->given)
        compare_serving(&diff);
    VEC_EACH (row, token_rows(diff_run(&diff, 0)))
        compare_tokens(&diff, row);
    return diff;
}

void diff_free(struct diff *diff)
{
    VEC_FREE(&diff->rows);
    VEC_FREE(&diff->tokens);
    diagnostics_free(&diff->notes);
}

#define CHANGE_COLUMNS(unit, member)                                                               \
    FIELD_AS(unit "_before", struct diff_row, member.before),                                      \
        FIELD_AS(unit "_percent", struct diff_row, member.percent),                                \
        FIELD_AS(unit "_margin", struct diff_row, member.margin),                                  \
    {                                                                                              \
        unit "_verdict", FIELD_PLACE(struct diff_row, member.verdict), FIELD_ENUM,                 \
            .labels = verdict_labels                                                               \
    }

struct table diff_table(const struct diff *diff)
{
    static const struct field columns[] = {
        TALLY_COLUMNS,
        ENUM_FIELD(struct diff_row, kind, diff_kind_labels),
        FIELD(struct diff_row, calls_before),
        CHANGE_COLUMNS("seconds", time),
        CHANGE_COLUMNS("joules", energy),
        FIELD(struct diff_row, split),
        FIELD_AS("rest_joules", struct diff_row, rest_energy.after),
        CHANGE_COLUMNS("rest_joules", rest_energy),
        {0}};
    return (struct table){"rows",
                          columns,
                          diff->rows.items,
                          diff->rows.count,
                          sizeof *diff->rows.items,
                          .tariff = diff_tariff(diff)};
}
