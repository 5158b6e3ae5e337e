#include "resolve/region_tree.h"

#include "base/text.h"

uint32_t places_region(struct places *places, uint32_t parent, const char *name, const char *kind)
{
    struct node_key key = {name, kind, .parent = parent};
    if (tree_admits(&places->regions, key))
        return tree_node(&places->regions, key);
    places->too_many++;
    const char *further = places_text(places, "(further regions)");
    if (places->regions.nodes.items[parent].key.name == further)
        return parent;
    return tree_node(&places->regions,
                     (struct node_key){further, region_kind_name(REGION_PUSHED), .parent = parent});
}

void places_add_work(struct places *places, struct work_total work)
{
    uintptr_t key[] = {work.region, (uintptr_t)work.unit};
    uint32_t index = intern_bytes(&places->work_keys, key, sizeof key);
    if (index == places->work.count)
        VEC_PUSH(&places->work, (struct work_total){work.region, work.unit});
    places->work.items[index].amount += work.amount;
}

const char *region_kind_name(enum region_kind kind)
{
    static const char region[] = "region";
    static const char *const names[REGION_KIND_COUNT] = {[REGION_PUSHED] = region,
                                                         [REGION_RANGE] = region,
                                                         [REGION_PARALLEL_FOR] = "parallel_for",
                                                         [REGION_PARALLEL_REDUCE] =
                                                             "parallel_reduce",
                                                         [REGION_PARALLEL_SCAN] = "parallel_scan",
                                                         [REGION_DEEP_COPY] = "deep_copy",
                                                         [REGION_FENCE] = "fence"};
    return names[kind];
}

enum region_kind region_kind_named(const char *name)
{
    for (enum region_kind kind = 0; kind < REGION_KIND_COUNT; kind++)
        if (text_equal(region_kind_name(kind), name))
            return kind;
    return REGION_PUSHED;
}
