#include "report/tree_rows.h"

#include <math.h>

#include "base/text.h"
#include "report/rows.h"
#include "symbol/kernel_names.h"

#define WAITING_ERROR 0.02 /* at 95% */
#define WORST_UNTRACED_ERROR 0.8
#define PATH_NAME_WIDTH 100

#define TREE(member) FIELD(struct tree_row, member)
/* clang-format off */
const struct field tree_columns[] = {
    TALLY_COLUMNS, TREE(joules_low), TREE(joules_high), TREE(dynamic_joules), TREE(watts),
    TREE(basis), TREE(group), TREE(kind), TREE(depth), TREE(path), TREE(self_joules),
    TREE(waiting_joules), TREE(cpu_joules), TREE(launches), TREE(launch_seconds),
    TREE(waiting_seconds), TREE(cpu_seconds), TREE(work), TREE(unit), TREE(joules_per_unit),
    TREE(file), TREE(line), TREE(roofline_joules), {0}};
/* clang-format on */

/* The launches of one kernel within a node. */
struct part {
    uint32_t node, kernel;
    double joules;
};

struct sums {
    struct spending *inclusive, *self; /* by node */
    struct intern part_keys;
    VEC(struct part) parts;
};

struct tree_row tree_row_blank(const char *name, const char *kind)
{
    struct tree_row row;
    fields_from_json(tree_columns, &row, NULL);
    row.tally.name = name;
    row.kind = kind;
    return row;
}

void spending_add(struct spending *sum, const struct analysis *analysis, uint32_t id)
{
    const struct account *account = &analysis->accounts.all.items[id];
    struct credit credit = ledger_account(analysis->ledger, id);
    bool on_host = account->key.kind == ACCOUNT_HOST_LOOPS;
    sum->joules += credit.joules + account->waiting_j + account->host_j + account->untraced_j;
    sum->untraced_j += account->untraced_j;
    sum->waiting_j += account->waiting_j;
    sum->waiting_s += account->waiting_s;
    sum->cpu_j += account->host_j + (on_host ? credit.joules : 0);
    sum->device_s += account->untraced_s + (on_host ? 0 : credit.own_s);
    sum->launches += account->calls;
    *(account_is_of_work(account) ? &sum->launch_s : &sum->cpu_s) += account->seconds;
}

static bool has_duty(const struct analysis *analysis, enum sensor_domain wanted)
{
    VEC_EACH (host, &analysis->hosts)
        VEC_EACH (domain, &host->domains)
            if (*domain == wanted)
                return true;
    return false;
}

static bool measures_program(const struct analysis *analysis)
{
    VEC_EACH (host, &analysis->hosts)
        for (uint32_t i = 0; i < host->domains.count; i++)
            if (host->domains.items[i] == DOMAIN_HOST ||
                (host->domains.items[i] == DOMAIN_DEVICE && host_info_uses(&host->info, i)))
                return true;
    return false;
}

double spending_joules(const struct spending *spending, const struct analysis *analysis)
{
    bool unseen = spending->joules == 0 && (spending->launch_s > 0 || !measures_program(analysis));
    return unseen ? NAN : spending->joules;
}

double spending_watts(const struct spending *spending, double seconds)
{
    double device_s = spending->device_s + spending->waiting_s;
    if (device_s > 0)
        return (spending->joules - spending->cpu_j) / device_s;
    return spending->cpu_j > 0 && seconds > 0 ? spending->cpu_j / seconds : NAN;
}

double analysis_longest_period_s(const struct analysis *analysis)
{
    double period_s = 0;
    VEC_EACH (host, &analysis->hosts)
        for (size_t i = 0; i < host->domains.count; i++)
            if (host->domains.items[i] != DOMAIN_NONE)
                period_s = fmax(period_s, host->info.sensors.items[i].period_s);
    return period_s;
}

static void sum_account(struct sums *sums, const struct analysis *analysis, const struct tree *tree,
                        uint32_t account, uint32_t node)
{
    uint32_t kernel = analysis->accounts.all.items[account].key.kernel;
    double joules = ledger_account(analysis->ledger, account).joules;
    spending_add(&sums->self[node], analysis, account);
    for (; node != TREE_ROOT; node = tree->nodes.items[node].key.parent) {
        spending_add(&sums->inclusive[node], analysis, account);
        if (joules <= 0 || !ledger_knows(analysis->ledger, kernel))
            continue;
        uint32_t index =
            intern_bytes(&sums->part_keys, (uint32_t[]){node, kernel}, 2 * sizeof node);
        if (index == sums->parts.count)
            VEC_PUSH(&sums->parts, (struct part){node, kernel, 0});
        sums->parts.items[index].joules += joules;
    }
}

static struct tree_row row_of(struct profile *profile, const struct analysis *analysis,
                              const struct node *node, bool of_regions, const struct spending *all,
                              const struct spending *self, double period_s)
{
    const char *name = *node->key.name ? node->key.name : UNNAMED;
    struct tree_row row = tree_row_blank(profile_text(profile, "%s", name), node->key.kind);
    bool is_region = of_regions && !text_equal(node->key.kind, "outside");
    row.tally.calls = is_region ? node->calls : all->launches;
    row.tally.seconds = is_region ? node->seconds : all->launch_s;
    row.tally.joules = spending_joules(all, analysis);
    row.launches = all->launches;
    row.launch_seconds = all->launch_s;
    row.cpu_seconds = all->cpu_s > 0 ? all->cpu_s : NAN;
    row.file = profile_text(profile, "%s", node->key.file ? node->key.file : "");
    row.line = node->key.line ? (double)node->key.line : NAN;
    if (isnan(row.tally.joules))
        return row;
    row.self_joules = self->joules;
    row.watts = spending_watts(all, is_region ? node->seconds : all->launch_s + all->cpu_s);
    row.cpu_joules = has_duty(analysis, DOMAIN_HOST) ? all->cpu_j : NAN;
    row.waiting_joules = has_duty(analysis, DOMAIN_DEVICE) ? all->waiting_j : NAN;
    row.waiting_seconds = has_duty(analysis, DOMAIN_DEVICE) ? all->waiting_s : NAN;
    /* Until its launches say otherwise. The host's power is shared out by time. */
    double stay_s = is_region ? node->seconds / fmax(node->calls, 1) : 0;
    bool shown =
        all->cpu_j + all->untraced_j < all->waiting_j || stay_s >= SHOWN_PERIODS * period_s;
    row.basis = all->joules > 0 ? basis_name(shown ? BASIS_MEASURED : BASIS_SPLIT) : "";
    /* Untraced work is placed by the readings alone, which blur each stay by about a period. */
    double blur = fmin(WAITING_ERROR + period_s / stay_s, WORST_UNTRACED_ERROR);
    double margin_j = WAITING_ERROR * all->waiting_j + blur * all->untraced_j;
    row.joules_low = all->joules - margin_j;
    row.joules_high = all->joules + margin_j;
    return row;
}

static int compare_parts(const void *left, const void *right)
{
    const struct part *a = left, *b = right;
    return a->node != b->node ? COMPARE(a->node, b->node) : COMPARE(b->joules, a->joules);
}

static const char *group_of(const struct profile *profile, const struct analysis *analysis,
                            uint32_t kernel)
{
    const char *symbol = intern_key(&analysis->symbols, kernel);
    VEC_EACH (row, &profile->kernels)
        if (text_equal(row->symbol, symbol))
            return row->group;
    return "";
}

static void add_estimates(const struct profile *profile, const struct analysis *analysis,
                          struct sums *sums, struct tree_row *rows)
{
    VEC_SORT(&sums->parts, compare_parts);
    uint32_t *kernels = new_array(analysis->kernels.count, sizeof *kernels);
    double *joules = new_array(analysis->kernels.count, sizeof *joules);
    for (size_t next = 0; next < sums->parts.count;) {
        uint32_t node = sums->parts.items[next].node;
        size_t count = 0;
        for (; next < sums->parts.count && sums->parts.items[next].node == node; next++, count++) {
            kernels[count] = sums->parts.items[next].kernel;
            joules[count] = sums->parts.items[next].joules;
        }
        struct estimate estimate = ledger_estimate_part(analysis->ledger, kernels, joules, count);
        struct tree_row *row = &rows[node];
        row->joules_low -= estimate.joules - estimate.low_j;
        row->joules_high += estimate.high_j - estimate.joules;
        row->dynamic_joules = estimate.dynamic_j;
        if (estimate.joules < row->tally.joules / 4)
            continue;
        row->basis = basis_name(estimate.basis);
        row->group = estimate.basis == BASIS_SPLIT ? group_of(profile, analysis, kernels[0]) : "";
    }
    free(kernels);
    free(joules);
}

struct family {
    const struct tree *tree;
    const struct tree_row *rows;
};

static int compare_nodes(const void *left, const void *right, void *context)
{
    const struct family *family = context;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct node *nodes = family->tree->nodes.items;
    if (nodes[a].key.parent != nodes[b].key.parent)
        return COMPARE(nodes[a].key.parent, nodes[b].key.parent);
    int outside =
        COMPARE(text_equal(nodes[a].key.kind, "outside"), text_equal(nodes[b].key.kind, "outside"));
    int larger = tally_compare(&family->rows[a], &family->rows[b]);
    return outside ? outside : larger ? larger : COMPARE(a, b);
}

uint32_t *tree_rows_order(const struct tree *tree, const struct tree_row *rows)
{
    size_t count = tree->nodes.count - 1;
    uint32_t *sorted = new_array(count, sizeof *sorted), *order = new_array(count, sizeof *order);
    size_t *size = new_array(count + 1, sizeof *size), *next = new_array(count + 1, sizeof *next);
    for (uint32_t node = (uint32_t)count; node != TREE_ROOT; node--) {
        sorted[node - 1] = node;
        size[tree->nodes.items[node].key.parent] += ++size[node];
    }
    /* Sorted by parent, each is placed after its own parent has been. */
    qsort_r(sorted, count, sizeof *sorted, compare_nodes, &(struct family){tree, rows});
    for (size_t i = 0; i < count; i++) {
        uint32_t node = sorted[i], parent = tree->nodes.items[node].key.parent;
        order[next[parent]] = node;
        next[node] = next[parent] + 1;
        next[parent] += size[node];
    }
    free(sorted);
    free(size);
    free(next);
    return order;
}

static void add_rest_row(tree_row_vec *rows, const char *name, const char *kind, struct tally tally)
{
    struct tree_row row = tree_row_blank(name, kind);
    row.tally = (struct tally){name, tally.calls, tally.seconds, tally.joules};
    row.self_joules = tally.joules;
    row.watts = tally.joules / tally.seconds;
    if (text_equal(name, IDLE_ROW))
        row.waiting_joules = tally.joules;
    if (text_equal(name, HOST_ROW))
        row.cpu_joules = tally.joules;
    VEC_PUSH(rows, row);
}

/* The kernel table's rows in brackets, less what the tree has claimed of them. */
static void add_rest(const struct profile *profile, const struct analysis *analysis,
                     const uint32_t *nodes, tree_row_vec *rows)
{
    struct tally idle = {.calls = NAN}, host = {.calls = NAN, .seconds = NAN};
    struct tally untraced = {.calls = NAN};
    VEC_EACH (row, &profile->kernels) {
        if (text_equal(row->kind, "idle") && !text_equal(row->tally.name, SHARED_ROW)) {
            idle.joules += row->tally.joules;
            idle.seconds += row->tally.seconds;
        } else if (text_equal(row->kind, "host")) {
            host.joules += row->tally.joules;
        } else if (text_equal(row->kind, "untraced")) {
            untraced = row->tally;
        } else if (!kernel_row_is_work(row)) {
            add_rest_row(rows, row->tally.name, row->kind, row->tally);
        }
    }
    for (size_t i = 0; i < analysis->accounts.all.count; i++) {
        const struct account *account = &analysis->accounts.all.items[i];
        if (nodes[i] == TREE_ROOT)
            continue;
        idle.joules -= account->waiting_j;
        idle.seconds -= account->waiting_s;
        host.joules -= account->host_j;
        untraced.joules -= account->untraced_j;
        untraced.seconds -= account->untraced_s;
    }
    const double rounding = 1e-9 * profile->run.joules;
    if (untraced.joules > rounding)
        add_rest_row(rows, UNTRACED_ROW, "untraced", untraced);
    if (idle.joules > rounding)
        add_rest_row(rows, IDLE_ROW, "idle", idle);
    if (host.joules > rounding)
        add_rest_row(rows, HOST_ROW, "host", host);
}

size_t *tree_rows_add(struct profile *profile, const struct analysis *analysis,
                      const struct tree *tree, const uint32_t *nodes, tree_row_vec *rows)
{
    size_t count = tree->nodes.count;
    struct sums sums = {new_array(count, sizeof *sums.inclusive),
                        new_array(count, sizeof *sums.self)};
    for (uint32_t account = 0; account < analysis->accounts.all.count; account++)
        if (nodes[account] != TREE_ROOT)
            sum_account(&sums, analysis, tree, account, nodes[account]);
    struct tree_row *by_node = new_array(count, sizeof *by_node);
    double period_s = analysis_longest_period_s(analysis);
    for (size_t node = TREE_ROOT + 1; node < count; node++)
        by_node[node] =
            row_of(profile, analysis, &tree->nodes.items[node], tree == &analysis->places.regions,
                   &sums.inclusive[node], &sums.self[node], period_s);
    add_estimates(profile, analysis, &sums, by_node);

    uint32_t *order = tree_rows_order(tree, by_node);
    size_t *row_of_node = new_array(count, sizeof *row_of_node);
    for (size_t i = 0; i + 1 < count; i++) {
        uint32_t node = order[i], parent = tree->nodes.items[node].key.parent;
        struct tree_row *row = &by_node[node];
        row->depth = parent == TREE_ROOT ? 0 : by_node[parent].depth + 1;
        bool happened = row->tally.calls > 0 || row->tally.seconds > 0 || row->tally.joules > 0 ||
                        row->launches > 0 || row->launch_seconds > 0 || row->cpu_seconds > 0;
        row_of_node[node] = happened && row_of_node[parent] != SIZE_MAX ? rows->count : SIZE_MAX;
        if (row_of_node[node] != SIZE_MAX)
            VEC_PUSH(rows, *row);
    }
    add_rest(profile, analysis, nodes, rows);
    tree_rows_trace_paths(profile, rows);

    void *owned[] = {order, by_node, sums.inclusive, sums.self, sums.parts.items};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    intern_free(&sums.part_keys);
    return row_of_node;
}

void tree_rows_trace_paths(struct profile *profile, tree_row_vec *rows)
{
    VEC(const char *) paths = {0}; /* by depth */
    VEC_RESERVE(&paths, 1);
    VEC_EACH (row, rows) {
        paths.count = row->depth < 0 ? 0 : MIN((size_t)row->depth, paths.count);
        /* A path of templates in full would run to megabytes. */
        bool is_code = text_equal(row->kind, "function") || text_equal(row->kind, "inlined") ||
                       text_equal(row->kind, "kernel");
        char *name =
            is_code ? name_shorten(row->tally.name, PATH_NAME_WIDTH) : copy_string(row->tally.name);
        row->depth = (int64_t)paths.count;
        row->path = profile_text(profile, "%s%s%s", paths.count ? *VEC_LAST(&paths) : "",
                                 paths.count ? PATH_SEPARATOR : "", name);
        VEC_PUSH(&paths, row->path);
        free(name);
    }
    VEC_FREE(&paths);
}
