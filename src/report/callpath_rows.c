/* A node is a function together with the line that it was called from, so a caller stays one row
 * and its calls are told apart below it. The kernels are the leaves. A function that calls itself
 * is one node, or every turn of a recursion would have its own. */
#include <math.h>

#include "base/text.h"
#include "report/rows.h"
#include "report/tree_rows.h"
#include "symbol/kernel_names.h"
#include "symbol/stack_resolver.h"

#define NOTED_FILES 3

static bool is_recursion(const struct stack_frame *caller, const struct stack_frame *callee)
{
    return caller->function == callee->function && caller->file == callee->file;
}

/* Once the tree is full, a path ends where it would need a new node. */
static uint32_t smaller_paths(struct tree *tree, uint32_t parent)
{
    return tree_node(tree, (struct node_key){"(smaller paths)", "function", .parent = parent});
}

static uint32_t node_of(struct tree *tree, struct stacks *stacks, const struct analysis *analysis,
                        const struct account *account, stack_vec *frames)
{
    bool is_work = account_is_of_work(account);
    struct node_key key = {.parent = TREE_ROOT};
    frames->count = 0;
    if (account->key.callpath)
        stacks_resolve(stacks, account->key.callpath, is_work, frames);
    else if (is_work)
        key.parent =
            tree_node(tree, (struct node_key){"[launches without a call path]", "outside"});

    /* nvcc gives each kernel a namesake on the host, which only launches it. */
    char *namesake = name_demangle(is_work ? account->key.symbol : "");
    size_t innermost = frames->count && text_equal(frames->items[0].function, namesake);
    free(namesake);
    for (size_t i = frames->count; i-- > innermost;) {
        const struct stack_frame *frame = &frames->items[i];
        key.name = frame->function;
        key.kind = frame->kind;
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
    key.name = stacks_text(stacks, name);
    key.kind = kernel_kind_name(&analysis->kernels.items[account->key.kernel]);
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

/* The longest go first, while there is room. */
static uint32_t *nodes_of(struct tree *tree, struct stacks *stacks, const struct analysis *analysis)
{
    size_t count = analysis->accounts.all.count;
    uint32_t *nodes = new_array(count, sizeof *nodes), *order = new_array(count, sizeof *order);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_accounts, analysis->accounts.all.items);
    stack_vec frames = {0};
    for (size_t i = 0; i < count; i++)
        nodes[order[i]] =
            node_of(tree, stacks, analysis, &analysis->accounts.all.items[order[i]], &frames);
    VEC_FREE(&frames);
    free(order);
    return nodes;
}

bool analysis_has_callpaths(const struct analysis *analysis)
{
    VEC_EACH (account, &analysis->accounts.all)
        if (account->key.callpath)
            return true;
    return false;
}

void rows_add_callpaths(struct profile *profile, const struct analysis *analysis)
{
    struct tree tree = {0};
    struct stacks stacks = {0};
    VEC_EXTEND(&tree.nodes, TREE_ROOT + 1);
    uint32_t *nodes = nodes_of(&tree, &stacks, analysis);
    free(tree_rows_add(profile, analysis, &tree, nodes, &profile->callpaths));

    size_t problems = intern_count(&stacks.problems);
    for (uint32_t i = 0; i < MIN(problems, NOTED_FILES); i++)
        profile_note(
            profile,
            "%s, so its frames are given as offsets; report with the files that were recorded",
            (const char *)intern_key(&stacks.problems, i));
    if (problems > NOTED_FILES)
        profile_note(profile, "so are those of %zu more files", problems - NOTED_FILES);
    profile->provisional |= problems > 0;
    free(nodes);
    stacks_free(&stacks);
    tree_free(&tree);
}
