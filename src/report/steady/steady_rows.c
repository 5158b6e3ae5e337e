#include "report/steady/steady_rows.h"

#include <math.h>

#include "report/tree/tree_row.h"

/* A node of one host's region tree. */
struct node_row {
    bool is_listed;
    uint32_t row; /* 0 unless it lies inside a listed region */
    double relative_error;
};

/* Returns its index, and adds it if it is new. */
static uint32_t row_named(struct steady_rows *rows, const char *name, bool is_region,
                          uint32_t parent)
{
    char *key = new_string("%d %s", is_region, name);
    uint32_t index = intern_string(&rows->keys, key);
    free(key);
    if (index == rows->steady->rows.count)
        VEC_PUSH(&rows->steady->rows, (struct steady_row){profile_text(rows->profile, "%s", name),
                                                          is_region, .parent = parent});
    return index;
}

static struct steady_row *kernel_named(struct steady_rows *rows, const char *name)
{
    uint32_t index = row_named(rows, name, false, 0);
    return &rows->steady->rows.items[index];
}

struct steady_rows steady_rows_open(struct steady_profile *steady, struct profile *profile,
                                    const char *region)
{
    struct steady_rows rows = {steady, profile};
    VEC_EACH (row, kernel_rows(profile))
        if (intern_string(&rows.symbols, row->symbol) == rows.kernels.count)
            VEC_PUSH(&rows.kernels, row);
    VEC_EACH (row, region_rows(profile))
        if (intern_string(&rows.paths, row->path) == rows.regions.count)
            VEC_PUSH(&rows.regions, row);
    row_named(&rows, region, true, 0);
    return rows;
}

static const struct tree_row *find_region(const struct steady_rows *rows,
                                          const struct region_tree *regions, uint32_t node)
{
    char *path = region_tree_path(regions, node);
    uint32_t index = intern_find_string(&rows->paths, path);
    free(path);
    return index == INTERN_ABSENT ? NULL : rows->regions.items[index];
}

/* Waiting is well known, so that of a long warm-up would dilute the error of the rest. */
static double error_of(const struct tree_row *row)
{
    double waiting_j = row ? fmax(row->waiting_joules, 0) : 0;
    if (!row || !(row->tally.joules > waiting_j))
        return 0;
    double error_j = (row->joules_high - row->joules_low) / 2 - WAITING_ERROR * waiting_j;
    return fmin(fmax(error_j / (row->tally.joules - waiting_j), 0), 1);
}

double steady_rows_region_error(const struct steady_rows *rows, const struct region_tree *regions,
                                uint32_t node)
{
    return error_of(find_region(rows, regions, node));
}

void steady_row_add(struct steady_row *row, size_t batch, const struct account_totals *spent,
                    double seconds, double relative_error)
{
    row->launches += spent->launches;
    row->joules[batch] += spent->joules;
    row->seconds[batch] += seconds;
    row->waiting_j += spent->waiting_j;
    row->waiting_s += spent->waiting_s;
    row->cpu_j += spent->cpu_j;
    row->error_j += relative_error * (spent->joules - spent->waiting_j);
}

/* Paths begin at the listed region, so it does not matter where that is nested. */
static struct node_row *map_nodes(struct steady_rows *rows, const struct region_tree *regions)
{
    struct node_row *nodes = new_array(regions->tree.nodes.count + 1, sizeof *nodes);
    VEC_EACH (listed, &regions->instances)
        nodes[listed->instance.region].is_listed = true;
    for (uint32_t node = TREE_ROOT + 1; node < regions->tree.nodes.count; node++) {
        const struct node_row *parent = &nodes[regions->tree.nodes.items[node].key.parent];
        if (!parent->is_listed && !parent->row)
            continue;
        const struct tree_row *whole = find_region(rows, regions, node);
        char *path =
            new_string("%s" PATH_SEPARATOR "%s", rows->steady->rows.items[parent->row].name,
                       region_tree_name(regions, node));
        nodes[node].row = row_named(rows, path, true, parent->row);
        nodes[node].relative_error = error_of(whole);
        rows->steady->rows.items[nodes[node].row].split |= whole && whole->basis == BASIS_SPLIT;
        free(path);
    }
    return nodes;
}

static void add_to_kernels(struct steady_rows *rows, const struct analysis *analysis, uint32_t id)
{
    const struct account *account = &analysis->accounts.all.items[id];
    size_t batch = account->key.in_steady_state - 1;
    const struct {
        const char *name;
        struct account_totals spent;
        double seconds;
    } gaps[] = {{WAITING_ROW,
                 {account->waiting_j, account->waiting_j, .waiting_s = account->waiting_s},
                 account->waiting_s},
                {UNTRACED_ROW, {account->untraced_j}, account->untraced_s},
                {HOST_ROW, {account->host_j, .cpu_j = account->host_j}, NAN}};
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (gaps[i].spent.joules > 0)
            steady_row_add(kernel_named(rows, gaps[i].name), batch, &gaps[i].spent, gaps[i].seconds,
                           0);
    uint32_t index = account_is_of_work(account)
                         ? intern_find_string(&rows->symbols,
                                              intern_key(&analysis->symbols, account->key.kernel))
                         : INTERN_ABSENT;
    if (index == INTERN_ABSENT)
        return;
    const struct kernel_row *whole = rows->kernels.items[index];
    struct account_totals spent = {
        isnan(whole->tally.joules) ? NAN : ledger_account(analysis->ledger, id).joules,
        .launches = account->calls};
    struct steady_row *row = kernel_named(rows, whole->tally.name);
    steady_row_add(row, batch, &spent, account->seconds,
                   fmax((whole->joules_high - whole->joules_low) / 2 / whole->tally.joules, 0));
    row->split |= whole->basis == BASIS_SPLIT;
    row->grid = whole->grid;
}

void steady_rows_add_accounts(struct steady_rows *rows, const struct analysis *analysis)
{
    const struct region_tree *regions = &analysis->regions;
    struct node_row *nodes = map_nodes(rows, regions);
    for (uint32_t id = 0; id < analysis->accounts.all.count; id++) {
        const struct account_key *key = &analysis->accounts.all.items[id].key;
        if (!key->in_steady_state)
            continue;
        add_to_kernels(rows, analysis, id);
        struct account_totals spent = {0};
        totals_add(&spent, analysis, id);
        double device_s = spent.device_s + spent.waiting_s;
        for (uint32_t node = key->region; nodes[node].row;
             node = regions->tree.nodes.items[node].key.parent)
            steady_row_add(&rows->steady->rows.items[nodes[node].row], key->in_steady_state - 1,
                           &spent, device_s > 0 ? device_s : spent.launch_s,
                           nodes[node].relative_error);
    }
    free(nodes);
}

void steady_rows_close(struct steady_rows *rows)
{
    intern_free(&rows->symbols);
    intern_free(&rows->paths);
    intern_free(&rows->keys);
    VEC_FREE(&rows->kernels);
    VEC_FREE(&rows->regions);
}
