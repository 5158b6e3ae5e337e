/* `--by family`. */
#include <math.h>

#include "report/views/kernel.h"
#include "symbol/kernel_names.h"

#define KERNEL_NAME_WIDTH 40

struct family_row {
    struct tally tally;
    double joules_low, joules_high;
    enum basis basis;
    double kernels;
    const char *largest_kernel;
};

typedef VEC(struct family_row) family_row_vec;

#define FAMILY(member) FIELD(struct family_row, member)

/* clang-format off */
static const struct field columns[] = {
    TALLY_COLUMNS, FAMILY(joules_low), FAMILY(joules_high),
    ENUM_FIELD(struct family_row, basis, basis_labels),
    COLUMN(struct family_row, kernels, "kernels", UNIT_COUNT), FAMILY(largest_kernel), {0}};
/* clang-format on */

static const struct table_type family_table = {"families", columns, sizeof(struct family_row)};

static struct family_row blank_row(const char *name)
{
    struct family_row row;
    fields_from_json(columns, &row, NULL);
    row.tally.name = name;
    return row;
}

struct members {
    struct family_row row;
    VEC(uint32_t) measured;
};

static void add_member(struct members *members, const struct analysis *analysis,
                       const struct kernel_row *kernel)
{
    if (!members->row.tally.name) {
        members->row = blank_row(family_labels[kernel->family]);
        members->row.kernels = 0;
        members->row.largest_kernel = kernel->tally.name;
    }
    members->row.kernels++;
    tally_add(&members->row.tally, &kernel->tally);
    uint32_t id = intern_find_string(&analysis->symbols, kernel->symbol);
    if (ledger_knows(analysis->ledger, id))
        VEC_PUSH(&members->measured, id);
}

static void build(struct profile *profile, const struct analysis *analysis)
{
    family_row_vec *rows = profile_rows(profile, &family_table);
    struct members families[FAMILY_COUNT] = {0};
    VEC_EACH (kernel, kernel_rows(profile))
        if (kind_is_work(kernel->kind))
            add_member(&families[kernel->family], analysis, kernel);
    for (struct members *family = families; family < families + FAMILY_COUNT; family++) {
        if (family->measured.count) {
            struct estimate sum =
                ledger_estimate(analysis->ledger, family->measured.items, family->measured.count);
            family->row.joules_low = sum.low_j;
            family->row.joules_high = sum.high_j;
            family->row.basis = sum.basis;
        }
        if (family->row.tally.name)
            VEC_PUSH(rows, family->row);
        VEC_FREE(&family->measured);
    }
    VEC_SORT(rows, tally_compare);
    VEC_EACH (kernel, kernel_rows(profile)) {
        if (kind_is_work(kernel->kind))
            continue;
        VEC_PUSH(rows, blank_row(""));
        VEC_LAST(rows)->tally = kernel->tally;
    }
}

static void write_interval(struct text_table *table, const void *item)
{
    const struct family_row *row = item;
    if (isnan(row->joules_low))
        grid_cell(&table->grid, "%s", "");
    else
        grid_cell(&table->grid, "+- %s%s",
                  format_interval(row->tally.joules, row->joules_low, row->joules_high).text,
                  row->basis == BASIS_SPLIT ? " ~" : "");
}

static void write_largest(struct text_table *table, const void *item)
{
    char *name = name_shorten(((const struct family_row *)item)->largest_kernel, KERNEL_NAME_WIDTH);
    grid_cell(&table->grid, "%s", name);
    free(name);
}

/* clang-format off */
static const struct text_column layout[] = {
    {"name", "family"}, {"kernels"}, {"calls"}, {"seconds"}, {"joules"},
    {.write = write_interval, .left = true}, SHARE_COLUMN,
    {.heading = "largest kernel", .write = write_largest, .left = true}, {0}};
/* clang-format on */

static void print_footer(FILE *out, const struct profile *profile)
{
    fputs("\nFamilies are guessed from the kernels' names.\n", out);
    VEC_EACH (row, (family_row_vec *)profile_rows(profile, &family_table))
        if (row->basis == BASIS_SPLIT) {
            fputs("~ cannot be separated from other families, so it is split mostly by time\n",
                  out);
            return;
        }
}

const struct view family_view = {.name = "family",
                                 .tables = {&family_table},
                                 .layout = layout,
                                 .topics = TOPIC_KERNELS,
                                 .build = build,
                                 .page_title = "Families of kernels",
                                 .print_footer = print_footer};
