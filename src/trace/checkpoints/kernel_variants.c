#include "trace/checkpoints/kernel_variants.h"

#include "base/hash.h"
#include "base/text.h"

#define MAX_SEEN 65536 /* then all are forgotten, and are listed again as they come */

static bool is_new(struct kernel_variants *variants, const struct site *site)
{
    const struct launch_config *config = &site->config;
    if (config->kind != ACTIVITY_KERNEL || !config->registers || text_starts_with(site->name, "_Z"))
        return false;
    uint64_t key[] = {hash_bytes(site->name, strlen(site->name)),
                      site->process,
                      config->device,
                      hash_bytes(config->block, sizeof config->block),
                      config->registers,
                      config->shared_bytes,
                      config->annotation};
    uint64_t hash = hash_bytes(key, sizeof key);
    size_t known = intern_count(&variants->seen);
    return intern_bytes(&variants->seen, &hash, sizeof hash) == known;
}

bool kernel_variants_find(struct kernel_variants *variants, const struct activity_batch *batch)
{
    if (intern_count(&variants->seen) > MAX_SEEN)
        intern_free(&variants->seen);
    variants->found.sites.count = 0;
    VEC_EACH (site, &batch->sites)
        if (is_new(variants, site))
            VEC_PUSH(&variants->found.sites, *site);
    bool is_first = !variants->has_begun;
    variants->has_begun = true;
    return is_first || variants->found.sites.count;
}

void kernel_variants_free(struct kernel_variants *variants)
{
    intern_free(&variants->seen);
    activity_batch_free(&variants->found);
    *variants = (struct kernel_variants){0};
}
