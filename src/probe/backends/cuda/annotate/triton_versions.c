/* CUPTI keeps one copy of the name for each function, so its address identifies the function. */
#include "probe/backends/cuda/annotate/triton_versions.h"

#include <link.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"
#include "probe/backends/cuda/annotate/recent_map.h"
#include "probe/device/annotations.h"
#include "trace/annotations.h"

static int is_triton(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    return text_ends_with(library->dlpi_name, "/libtriton.so");
}

static uint32_t count_up(uint64_t key)
{
    static struct recent_map counts;
    uint32_t count = recent_map_get(&counts, key) + 1;
    recent_map_put(&counts, key, count);
    return count;
}

/* Only functions with equal resources are counted together. The resources tell the others apart,
 * whichever order a rank or a run meets them in. */
static uint32_t annotate(uint64_t of_name, const struct launch_config *config)
{
    uint64_t resources[] = {of_name, config->block[0], config->registers, config->shared_bytes};
    uint32_t version = count_up(hash_bytes(resources, sizeof resources));
    if (count_up(of_name) == 1 || !dl_iterate_phdr(is_triton, NULL))
        return 0;
    char text[32];
    snprintf(text, sizeof text, ANNOTATION_VERSION "%u", version);
    return annotation_number(text);
}

uint32_t triton_version_of(const char *name, const struct launch_config *config)
{
    static struct recent_map functions; /* to the annotation plus 1 */
    if (text_starts_with(name, "_Z"))
        return 0;
    /* The name is in the key too, since the address may be reused once a module is unloaded. */
    uint64_t of_name = hash_bytes(name, strlen(name)) + config->device;
    uint64_t function = of_name ^ (uintptr_t)name;
    uint32_t known = recent_map_get(&functions, function);
    if (!known) {
        known = annotate(of_name, config) + 1;
        recent_map_put(&functions, function, known);
    }
    return known - 1;
}
