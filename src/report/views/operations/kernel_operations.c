#include "report/views/operations/kernel_operations.h"

struct operation {
    uint32_t kernel;
    const char *path;
    double seconds;
};

/* Without the regions around it, since one operation may run in several. */
static char *path_of(const struct tree *tree, uint32_t id)
{
    char *path = copy_string("");
    for (const struct node *node = &tree->nodes.items[id]; node->key.kind == KIND_OPERATION;
         node = &tree->nodes.items[node->key.parent]) {
        char *longer = new_string("%s%s%s", node->key.name, *path ? PATH_SEPARATOR : "", path);
        free(path);
        path = longer;
    }
    return path;
}

struct kernel_operations *kernel_operations_find(struct profile *profile,
                                                 const struct analysis *analysis)
{
    const struct tree *tree = &analysis->regions.tree;
    struct intern paths = {0}, keys = {0};
    VEC(struct operation) operations = {0};
    VEC_EACH (account, &analysis->accounts.all) {
        if (!account->key.symbol || account->key.region == TREE_ROOT ||
            tree->nodes.items[account->key.region].key.kind != KIND_OPERATION ||
            (account->calls == 0 && account->seconds == 0))
            continue;
        char *path = path_of(tree, account->key.region);
        uint32_t key[] = {account->key.kernel, intern_string(&paths, path)};
        free(path);
        uint32_t index = intern_bytes(&keys, key, sizeof key);
        if (index >= operations.count)
            VEC_PUSH(&operations, (struct operation){key[0], intern_key(&paths, key[1])});
        operations.items[index].seconds += account->seconds;
    }
    struct kernel_operations *by_kernel = new_array(analysis->kernels.count, sizeof *by_kernel);
    VEC_EACH (operation, &operations) {
        struct kernel_operations *all = &by_kernel[operation->kernel];
        if (all->count++ && operation->seconds <= all->seconds)
            continue;
        all->longest = profile_text(profile, "%s", operation->path);
        all->seconds = operation->seconds;
    }
    VEC_FREE(&operations);
    intern_free(&keys);
    intern_free(&paths);
    return by_kernel;
}
