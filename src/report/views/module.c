/* `--by module`. A row is a group of equal layers, with the launches for which one of them was the
 * innermost module. */
#include <math.h>

#include "base/text.h"
#include "report/account_totals.h"
#include "report/tree/tree_table.h"
#include "report/tree/tree_text.h"

#define NAME_WIDTH 52
#define CLASS_WIDTH 24

struct module_row {
    struct tally tally; /* the calls of its forward pass, and the time of its launches */
    const char *class_name;
    double layers;
    double forward_joules, backward_joules;
    double total_joules; /* with the modules inside it */
    double joules_low, joules_high;
    enum basis basis;
    double launches, forward_seconds, backward_seconds;
    const char *model;
    enum row_kind kind;
};

typedef VEC(struct module_row) module_row_vec;

#define ROW(member) FIELD(struct module_row, member)
#define SHOWN(member, heading, unit) COLUMN(struct module_row, member, heading, unit)

/* clang-format off */
static const struct field columns[] = {
    TALLY_COLUMNS, COLUMN_AS("class", struct module_row, class_name, "class", UNIT_NONE),
    SHOWN(layers, "layers", UNIT_COUNT), SHOWN(forward_joules, "forward", UNIT_JOULES),
    SHOWN(backward_joules, "backward", UNIT_JOULES), SHOWN(total_joules, "total", UNIT_JOULES),
    ROW(joules_low), ROW(joules_high), ENUM_FIELD(struct module_row, basis, basis_labels),
    ROW(launches), ROW(forward_seconds), ROW(backward_seconds), ROW(model),
    ENUM_FIELD(struct module_row, kind, kind_labels), {0}};
/* clang-format on */

static const struct table_type module_table = {"modules", columns, sizeof(struct module_row)};

/* The groups for launches outside all modules come first. */
enum {
    GROUP_OUTSIDE,
    GROUP_OPTIMIZER,
    GROUP_ACCUMULATION,
    GROUP_UNTIED,
    FIRST_MODULE_GROUP
};

static const char *const outside_names[] = {[GROUP_OUTSIDE] = "[outside modules]",
                                            [GROUP_OPTIMIZER] = "[optimizer]",
                                            [GROUP_ACCUMULATION] = "[gradient accumulation]",
                                            [GROUP_UNTIED] = "[other backward]"};

struct group {
    const struct module *first; /* NULL outside modules */
    const char *name;
    double layers, calls, total_j;
    struct account_totals forward, backward;
};

struct grouping {
    const struct analysis *analysis;
    VEC(struct group) groups;
    VEC(uint32_t) of_module; /* by ID */
    VEC(double) module_j;    /* likewise */
};

static void group_modules(struct grouping *grouping)
{
    for (size_t i = 0; i < FIRST_MODULE_GROUP; i++)
        VEC_PUSH(&grouping->groups, (struct group){.name = outside_names[i], .calls = NAN});
    VEC_PUSH(&grouping->of_module, GROUP_OUTSIDE);
    struct intern keys = {0};
    VEC_EACH (module, &grouping->analysis->regions.modules.all) {
        uint32_t index = FIRST_MODULE_GROUP + intern_string(&keys, module->group);
        if (index == grouping->groups.count)
            VEC_PUSH(&grouping->groups, (struct group){module});
        grouping->groups.items[index].layers++;
        grouping->groups.items[index].calls += module->calls;
        VEC_PUSH(&grouping->of_module, index);
    }
    VEC_EXTEND(&grouping->module_j, grouping->of_module.count);
    intern_free(&keys);
}

static bool has_several_models(const struct module_table *modules)
{
    const char *model = NULL;
    VEC_EACH (module, &modules->all) {
        if (*module->path && model && module->model != model)
            return true;
        model = *module->path ? module->model : model;
    }
    return false;
}

/* A name includes the model, or the class, only where that is needed to tell rows apart. */
static void name_groups(struct profile *profile, struct grouping *grouping)
{
    bool with_model = has_several_models(&grouping->analysis->regions.modules);
    struct intern names = {0};
    int *uses = new_array(grouping->groups.count, sizeof *uses);
    VEC_EACH (group, &grouping->groups) {
        const struct module *module = group->first;
        if (module && *module->pattern && with_model)
            group->name = profile_text(profile, "%s.%s", module->model, module->pattern);
        else if (module)
            group->name =
                profile_text(profile, "%s", *module->pattern ? module->pattern : module->model);
        uses[intern_string(&names, group->name)]++;
    }
    VEC_EACH (group, &grouping->groups)
        if (group->first && uses[intern_string(&names, group->name)] > 1)
            group->name = profile_text(profile, "%s (%s)", group->name, group->first->class_name);
    free(uses);
    intern_free(&names);
}

static bool is_in_optimizer(const struct tree *regions, uint32_t node)
{
    for (; node != TREE_ROOT; node = regions->nodes.items[node].key.parent)
        if (text_starts_with(regions->nodes.items[node].key.name, OPTIMIZER_STEP_PREFIX))
            return true;
    return false;
}

static uint32_t group_of(const struct grouping *grouping, const struct account_key *key)
{
    if (key->module.pass == PASS_UNTIED)
        return GROUP_UNTIED;
    if (key->module.pass == PASS_ACCUMULATION)
        return GROUP_ACCUMULATION;
    if (key->module.module == NO_MODULE && key->module.pass == PASS_FORWARD &&
        is_in_optimizer(&grouping->analysis->regions.tree, key->region))
        return GROUP_OPTIMIZER;
    return grouping->of_module.items[key->module.module];
}

/* Returns each account's node, in a tree that has the groups as the children of its root. */
static uint32_t *sum_accounts(struct grouping *grouping)
{
    const struct analysis *analysis = grouping->analysis;
    uint32_t *nodes = new_array(analysis->accounts.all.count, sizeof *nodes);
    for (uint32_t i = 0; i < analysis->accounts.all.count; i++) {
        const struct account *account = &analysis->accounts.all.items[i];
        if (!account_is_of_work(account))
            continue;
        uint32_t index = group_of(grouping, &account->key);
        struct group *group = &grouping->groups.items[index];
        struct account_totals *pass =
            account->key.module.pass == PASS_FORWARD ? &group->forward : &group->backward;
        double before_j = pass->joules;
        totals_add_work(pass, analysis, i);
        grouping->module_j.items[account->key.module.module] += pass->joules - before_j;
        nodes[i] = TREE_ROOT + 1 + index;
    }
    return nodes;
}

/* Adds each module's energy to the totals of those whose paths begin its own. */
static void sum_totals(struct grouping *grouping)
{
    const struct module_table *modules = &grouping->analysis->regions.modules;
    struct intern places = {0};
    VEC(double) place_j = {0};
    VEC_RESERVE(&place_j, 1);
    uint32_t *place_of = new_array(modules->all.count + 1, sizeof *place_of);
    for (uint32_t id = 1; id <= modules->all.count; id++) {
        const struct module *module = module_table_at(modules, id);
        char *text = new_string("%s\t%s%s", module->model, module->path, *module->path ? "." : "");
        for (size_t length = strlen(module->model) + 1; length <= strlen(text);
             length += strcspn(text + length, ".") + 1) {
            place_of[id] = intern_bytes(&places, text, length);
            VEC_EXTEND(&place_j, (size_t)place_of[id] + 1);
            place_j.items[place_of[id]] += grouping->module_j.items[id];
        }
        free(text);
    }
    for (uint32_t id = 1; id <= modules->all.count; id++)
        grouping->groups.items[grouping->of_module.items[id]].total_j +=
            place_j.items[place_of[id]];
    free(place_of);
    VEC_FREE(&place_j);
    intern_free(&places);
}

static struct module_row row_from(const struct tree_row *sums)
{
    struct module_row row;
    fields_from_json(columns, &row, NULL);
    row.tally = sums->tally;
    row.joules_low = sums->joules_low;
    row.joules_high = sums->joules_high;
    row.basis = sums->basis;
    row.launches = sums->launches;
    row.kind = sums->kind;
    return row;
}

/* `sums` is NULL for a module that launched nothing itself. */
static struct module_row row_of(struct profile *profile, const struct grouping *grouping,
                                const struct group *group, const struct tree_row *sums)
{
    struct tree_row nothing = tree_row_blank(group->name, KIND_MODULE);
    nothing.tally.joules = totals_joules(&group->forward, grouping->analysis);
    nothing.tally.seconds = nothing.launches = 0;
    struct module_row row = row_from(sums ? sums : &nothing);
    row.tally.calls = group->calls;
    bool measured = !isnan(row.tally.joules);
    if (group != &grouping->groups.items[GROUP_OPTIMIZER]) {
        row.forward_seconds = group->forward.launch_s;
        row.backward_seconds = group->backward.launch_s;
        row.forward_joules = measured ? group->forward.joules : NAN;
        row.backward_joules = measured ? group->backward.joules : NAN;
    }
    if (group->first) {
        row.class_name = profile_text(profile, "%s", group->first->class_name);
        row.model = profile_text(profile, "%s", group->first->model);
        row.layers = group->layers;
        row.total_joules = measured ? group->total_j : NAN;
    }
    return row;
}

static int compare_rows(const void *left, const void *right)
{
    const struct module_row *a = left, *b = right;
    int order = COMPARE(a->kind != KIND_MODULE, b->kind != KIND_MODULE);
    if (!order && a->tally.seconds == 0 && b->tally.seconds == 0 && !isnan(a->total_joules))
        order = COMPARE(b->total_joules, a->total_joules);
    return order ? order : tally_compare(a, b);
}

static void build(struct profile *profile, const struct analysis *analysis)
{
    if (analysis->options->each || !analysis->regions.modules.all.count)
        return;
    struct grouping grouping = {analysis};
    group_modules(&grouping);
    name_groups(profile, &grouping);
    uint32_t *nodes = sum_accounts(&grouping);
    sum_totals(&grouping);

    struct tree tree = {0};
    VEC_EXTEND(&tree.nodes, TREE_ROOT + 1);
    VEC_EACH (group, &grouping.groups)
        VEC_PUSH(&tree.nodes,
                 (struct node){{group->name, group->first ? KIND_MODULE : KIND_OUTSIDE}});
    tree_row_vec sums = {0};
    size_t *row_of_node =
        tree_table_build(profile, analysis, &tree, nodes, CHARGE_WORK_ONLY, &sums);
    module_row_vec *rows = profile_rows(profile, &module_table);
    for (size_t i = 0; i < grouping.groups.count; i++) {
        const struct group *group = &grouping.groups.items[i];
        size_t at = row_of_node[TREE_ROOT + 1 + i];
        if (at != SIZE_MAX || group->calls > 0)
            VEC_PUSH(rows,
                     row_of(profile, &grouping, group, at == SIZE_MAX ? NULL : &sums.items[at]));
    }
    VEC_EACH (rest, &sums)
        if (!kind_is_work(rest->kind))
            VEC_PUSH(rows, row_from(rest));
    VEC_SORT(rows, compare_rows);

    void *owned[] = {nodes,
                     row_of_node,
                     sums.items,
                     grouping.groups.items,
                     grouping.of_module.items,
                     grouping.module_j.items};
    for (size_t i = 0; i < COUNT_OF(owned); i++)
        free(owned[i]);
    tree_free(&tree);
}

static void prepare(struct profile *profile, const struct view_request *request)
{
    (void)request;
    const module_row_vec *rows = profile_rows(profile, &module_table);
    double backward_s = 0, untied_s = 0;
    VEC_EACH (row, rows) {
        backward_s += fmax(row->backward_seconds, 0);
        if (row->kind == KIND_OUTSIDE && text_equal(row->tally.name, outside_names[GROUP_UNTIED]))
            untied_s = row->backward_seconds;
    }
    if (!rows->count)
        DIAGNOSE(&profile->notes, no_modules);
    if (untied_s > MIN_UNTIED_SHARE * backward_s)
        DIAGNOSE(&profile->notes, backward_untied, 100 * untied_s / backward_s);
}

static void write_interval(struct text_table *table, const void *item)
{
    const struct module_row *row = item;
    tree_write_interval(&table->grid, row->basis, row->tally.joules, row->joules_low,
                        row->joules_high);
}

/* clang-format off */
static const struct text_column layout[] = {
    {"name", "module", .width = NAME_WIDTH}, {"class", .width = CLASS_WIDTH}, {"layers"}, {"calls"},
    {"seconds"}, {"joules"}, {.write = write_interval, .left = true}, SHARE_COLUMN,
    {"forward_joules"}, {"backward_joules"}, {"total_joules"}, {0}};
/* clang-format on */

static double positive_or_blank(double value)
{
    return value > 0 ? value : NAN;
}

/* The rows in brackets are always shown. */
static void print(FILE *out, const struct profile *profile, size_t max_rows)
{
    const module_row_vec *rows = profile_rows(profile, &module_table);
    struct text_table table = {columns, layout, profile->run.joules};
    size_t hidden = 0;
    bool has_split = false;
    for (size_t i = 0; i < rows->count; i++) {
        struct module_row row = rows->items[i];
        if (row.kind == KIND_MODULE && i >= max_rows) {
            hidden++;
            continue;
        }
        row.forward_joules = positive_or_blank(row.forward_joules);
        row.backward_joules = positive_or_blank(row.backward_joules);
        if (!(row.total_joules > 1.001 * row.tally.joules))
            row.total_joules = NAN;
        text_table_add(&table, &row);
        has_split |= row.basis == BASIS_SPLIT;
    }
    text_table_print(&table, out);
    if (hidden)
        fprintf(out, "(%zu more)\n", hidden);
    if (has_split)
        fputs("\n" SPLIT_LEGEND, out);
}

const struct view module_view = {.name = "module",
                                 .tables = {&module_table},
                                 .layout = layout,
                                 .topics = TOPIC_REGIONS | TOPIC_KERNELS,
                                 .build = build,
                                 .page_title = "Modules",
                                 .prepare = prepare,
                                 .print = print};
