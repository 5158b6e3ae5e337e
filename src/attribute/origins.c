#include "attribute/origins.h"

#include "base/hash.h"

/* Names are interned, so their addresses identify them. */
static uint32_t child_of(struct origins *origins, uint32_t parent, const char *name)
{
    uint64_t key[] = {parent, (uintptr_t)name};
    uint32_t origin = intern_bytes(&origins->keys, key, sizeof key);
    if (origin == origins->tree.all.count) {
        uint64_t parts[] = {origin ? origins->tree.all.items[parent].seed : 0,
                            name ? hash_bytes(name, strlen(name)) : 0};
        VEC_PUSH(&origins->tree.all, (struct origin){parent, hash_bytes(parts, sizeof parts)});
    }
    return origin;
}

uint32_t origins_find(struct origins *origins, const struct region_tree *regions,
                      const struct launch_origin *launch)
{
    if (!origins->tree.all.count)
        child_of(origins, ORIGIN_ROOT, NULL);
    const struct node *nodes = regions->tree.nodes.items;
    VEC_EXTEND(&origins->of_region, (size_t)launch->scope.region + 1);
    uint32_t *known = origins->of_region.items;
    while (launch->scope.region != TREE_ROOT && !known[launch->scope.region]) {
        uint32_t outermost = launch->scope.region;
        while (nodes[outermost].key.parent != TREE_ROOT && !known[nodes[outermost].key.parent])
            outermost = nodes[outermost].key.parent;
        known[outermost] =
            child_of(origins, known[nodes[outermost].key.parent], nodes[outermost].key.name);
    }
    uint32_t origin = known[launch->scope.region];
    /* Equal layers share an origin, since their errors do not average out. */
    if (launch->module.module != NO_MODULE)
        origin = child_of(origins, origin,
                          module_table_at(&regions->modules, launch->module.module)->group);
    return launch->callpath ? child_of(origins, origin, launch->callpath) : origin;
}

void origins_free(struct origins *origins)
{
    VEC_FREE(&origins->tree.all);
    VEC_FREE(&origins->of_region);
    intern_free(&origins->keys);
}
