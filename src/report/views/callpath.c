/* `--by callpath`. A node is a function together with the line that it was called from, so a caller
 * stays one row and its calls are told apart below it. The kernels are the leaves. A function that
 * calls itself is one node, or every level of a recursion would have its own. */
#include "report/tree/bottom_up.h"
#include "report/tree/tree_table.h"
#include "report/tree/tree_text.h"
#include "resolve/symbols/kept_symbols.h"
#include "symbol/kernel_names.h"
#include "symbol/stack_resolver.h"

static const enum row_kind frame_kinds[] = {[FRAME_FUNCTION] = KIND_FUNCTION,
                                            [FRAME_INLINED] = KIND_INLINED,
                                            [FRAME_PYTHON] = KIND_PYTHON,
                                            [FRAME_BACKWARD] = KIND_BACKWARD};

static bool is_recursion(const struct stack_frame *caller, const struct stack_frame *callee)
{
    return caller->function == callee->function && caller->file == callee->file;
}

/* Once the tree is full, a path ends where it would need a new node. */
static uint32_t smaller_paths(struct tree *tree, uint32_t parent)
{
    return tree_node(tree, (struct node_key){"(smaller paths)", KIND_FUNCTION, .parent = parent});
}

static uint32_t node_of(struct tree *tree, struct stack_resolver *resolver,
                        const struct analysis *analysis, const struct account *account,
                        stack_vec *frames)
{
    bool is_work = account_is_of_work(account);
    struct node_key key = {.parent = TREE_ROOT};
    frames->count = 0;
    if (account->key.callpath)
        stack_resolver_frames(resolver, account->key.callpath, is_work, frames);
    else if (is_work)
        key.parent =
            tree_node(tree, (struct node_key){"[launches without a call path]", KIND_OUTSIDE});
    if (account->key.callpath && resolver->only_python && !frames->count)
        key.parent = tree_node(tree, (struct node_key){"[no Python frames]", KIND_OUTSIDE});

    /* nvcc gives each kernel a host stub of the same name, which only launches it. */
    char *stub = name_demangle(is_work ? account->key.symbol : "");
    size_t innermost = frames->count && text_equal(frames->items[0].function, stub);
    free(stub);
    for (size_t i = frames->count; i-- > innermost;) {
        const struct stack_frame *frame = &frames->items[i];
        key.name = frame->function;
        key.kind = frame_kinds[frame->kind];
        bool again = i + 1 < frames->count && is_recursion(frame + 1, frame);
        if (!again && !tree_admits(tree, key))
            return smaller_paths(tree, key.parent);
        key = (struct node_key){.file = frame->file,
                                .line = frame->line,
                                .parent = again ? key.parent : tree_node(tree, key)};
    }
    if (!is_work)
        return key.parent;
    char *name = name_demangle(intern_key(&analysis->symbols, account->key.kernel));
    key.name = stack_resolver_intern(resolver, name);
    key.kind = analysis->kernels.items[account->key.kernel].kind;
    free(name);
    return tree_admits(tree, key) ? tree_node(tree, key) : smaller_paths(tree, key.parent);
}

static int compare_accounts(const void *left, const void *right, void *accounts)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    const struct account *all = accounts;
    int longer = COMPARE(all[b].seconds + all[b].waiting_s, all[a].seconds + all[a].waiting_s);
    return longer ? longer : COMPARE(a, b);
}

/* Accounts with the most time get their nodes first, since the tree may fill up. */
static uint32_t *nodes_of(struct tree *tree, struct stack_resolver *resolver,
                          const struct analysis *analysis)
{
    size_t count = analysis->accounts.all.count;
    uint32_t *nodes = new_array(count, sizeof *nodes), *order = new_array(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_accounts, analysis->accounts.all.items);
    stack_vec frames = {0};
    for (size_t i = 0; i < count; i++)
        nodes[order[i]] =
            node_of(tree, resolver, analysis, &analysis->accounts.all.items[order[i]], &frames);
    VEC_FREE(&frames);
    free(order);
    return nodes;
}

static bool has_callpaths(const struct analysis *analysis)
{
    VEC_EACH (account, &analysis->accounts.all)
        if (account->key.callpath)
            return true;
    return false;
}

/* A launch may be tied to a module and still lack a forward path, so this counts for itself. */
static void note_untied(struct profile *profile, const struct analysis *analysis)
{
    double backward_s = 0, untied_s = 0;
    VEC_EACH (account, &analysis->accounts.all) {
        const struct account_key *key = &account->key;
        if (key->module.pass == PASS_FORWARD || !key->callpath)
            continue;
        backward_s += account->seconds;
        if (key->module.pass != PASS_ACCUMULATION && !stack_path_is_tied(key->callpath))
            untied_s += account->seconds;
    }
    if (untied_s > MIN_UNTIED_SHARE * backward_s)
        DIAGNOSE(&profile->notes, backward_untied_in_paths, 100 * untied_s / backward_s);
}

static void build(struct profile *profile, const struct analysis *analysis)
{
    if (analysis->options->each || !has_callpaths(analysis))
        return;
    if (analysis->options->without_symbols) {
        profile->provisional = true;
        return;
    }
    struct tree tree = {0};
    struct stack_resolver resolver = {.only_python = analysis->options->only_python};
    VEC_EACH (file, &analysis->recording->files)
        kept_symbols_load(&resolver, file);
    VEC_EXTEND(&tree.nodes, TREE_ROOT + 1);
    uint32_t *nodes = nodes_of(&tree, &resolver, analysis);
    free(tree_table_build(profile, analysis, &tree, nodes, CHARGE_ALL, callpath_rows(profile)));
    note_untied(profile, analysis);

    size_t problems = intern_count(&resolver.problems);
    for (uint32_t i = 0; i < problems; i++)
        DIAGNOSE(&profile->notes, symbols_missing, (const char *)intern_key(&resolver.problems, i));
    profile->provisional |= problems > 0;
    free(nodes);
    stack_resolver_free(&resolver);
    tree_free(&tree);
}

static void set_paths(struct profile *profile)
{
    tree_rows_set_paths(profile, callpath_rows(profile));
}

static void prepare(struct profile *profile, const struct view_request *request)
{
    if (!callpath_rows(profile)->count)
        DIAGNOSE(&profile->notes, no_callpaths);
    if (request->bottom_up)
        tree_invert(profile, callpath_rows(profile));
}

const struct view callpath_view = {.name = "callpath",
                                   .tables = {&callpath_table},
                                   .topics = TOPIC_CALLPATHS | TOPIC_KERNELS,
                                   .build = build,
                                   .is_tree = true,
                                   .uncached_column = "path",
                                   .after_cache = set_paths,
                                   .prepare = prepare,
                                   .print = tree_print_callpaths};
