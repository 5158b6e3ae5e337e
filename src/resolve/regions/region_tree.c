#include "resolve/regions/region_tree.h"

uint32_t region_tree_node(struct region_tree *regions, uint32_t parent, const char *name,
                          enum row_kind kind)
{
    struct node_key key = {name, kind, .parent = parent};
    if (tree_admits(&regions->tree, key))
        return tree_node(&regions->tree, key);
    regions->too_many++;
    const char *further = region_tree_intern(regions, FURTHER_REGIONS);
    if (regions->tree.nodes.items[parent].key.name == further)
        return parent;
    return tree_node(&regions->tree, (struct node_key){further, KIND_REGION, .parent = parent});
}

void region_tree_add_work(struct region_tree *regions, struct work_total work)
{
    uintptr_t key[] = {work.region, (uintptr_t)work.unit};
    uint32_t index = intern_bytes(&regions->work_keys, key, sizeof key);
    if (index == regions->work.count)
        VEC_PUSH(&regions->work, (struct work_total){work.region, work.unit});
    regions->work.items[index].amount += work.amount;
}

const char *region_tree_name(const struct region_tree *regions, uint32_t node)
{
    const char *name = regions->tree.nodes.items[node].key.name;
    return *name ? name : UNNAMED;
}

char *region_tree_path(const struct region_tree *regions, uint32_t node)
{
    if (node == TREE_ROOT)
        return copy_string("");
    char *path = copy_string(region_tree_name(regions, node));
    while ((node = regions->tree.nodes.items[node].key.parent) != TREE_ROOT) {
        char *longer = new_string("%s" PATH_SEPARATOR "%s", region_tree_name(regions, node), path);
        free(path);
        path = longer;
    }
    return path;
}

void region_tree_free(struct region_tree *regions)
{
    intern_free(&regions->texts);
    tree_free(&regions->tree);
    intern_free(&regions->work_keys);
    VEC_FREE(&regions->work);
    module_table_free(&regions->modules);
    VEC_FREE(&regions->instances);
}
