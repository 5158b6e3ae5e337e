/* With `record --triton`, annotations give the meta-parameters. Without it, a configuration is
 * known by its resources. Those do not show that a kernel is Triton's, and a kernel that is only
 * launched with several block sizes must stay one row. So a name is split only if it was compiled
 * more than once, and every launch of it looks like Triton's. */
#include "resolve/frameworks/triton_configs.h"

#include <ctype.h>

#include "base/text.h"
#include "trace/annotations.h"

#define WARP_THREADS 32

struct kernel {
    struct intern resources,
        parameters; /* of its launches without meta-parameters, and with them */
    bool recompiled, foreign;
};

/* The launches of one kernel by one process on one device. */
struct use {
    uint32_t kernel, process, registers;
};

struct survey {
    struct host_info *info;
    struct intern symbols, use_keys, sizes;
    VEC(uint32_t) first_configs; /* by size */
    VEC(struct kernel) kernels;
    VEC(struct use) uses;
    VEC(bool) generates_kernels; /* by process */
};

/* The text after the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    return text && text_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* Each parameter follows a tab. The name is checked, since a function's handle may be reused. */
static const char *parameters_of(const char *annotation, const char *symbol)
{
    const char *parameters = after(after(annotation, ANNOTATION_TRITON), symbol);
    return parameters && *parameters == '\t' ? parameters : NULL;
}

static char *resources_of(const char *annotation, const struct launch_config *config)
{
    const char *version = after(annotation, ANNOTATION_VERSION);
    return new_string("\tnum_warps=%u\tregisters=%u\tshared=%u\tversion=%s",
                      config->block[0] / WARP_THREADS, config->registers, config->shared_bytes,
                      version ? version : "1");
}

/* XLA and CuPy also compile different code under one name, which their users may choose. */
static bool is_generated(const char *symbol)
{
    return text_starts_with(symbol, "cupy_") || text_starts_with(symbol, "wrapped_") ||
           ((text_starts_with(symbol, "loop_") || text_starts_with(symbol, "input_") ||
             text_starts_with(symbol, "gemm_")) &&
            strstr(symbol, "_fusion"));
}

/* As in "triton_poi_fused_add_0". torch.compile tunes these anew in each run, so the names of their
 * configurations would not match between runs. */
static bool is_of_inductor(const char *symbol)
{
    const char *rest = after(symbol, "triton_");
    return rest &&
           (!*rest || strstr(rest, "_fused") || isdigit((unsigned char)symbol[strlen(symbol) - 1]));
}

/* NVIDIA's libraries may load one kernel several times, or compile it for each problem. */
static bool is_of_library(const char *symbol)
{
    static const char *const marks[] = {"nvjet_", "cudnn",   "cutlass", "nccl",
                                        "_xmma_", "ampere_", "turing_", "volta_"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strstr(symbol, marks[i]))
            return true;
    return false;
}

static bool has_triton_block(const struct launch_config *config)
{
    return config->block[0] % WARP_THREADS == 0 && config->block[1] == 1 && config->block[2] == 1;
}

static char *size_of(const char *symbol, const struct launch_config *config)
{
    return new_string("%s %u %u", symbol, config->grid[0] * config->grid[1] * config->grid[2],
                      config->block[0]);
}

static void add_size(struct survey *survey, const struct site *site, uint32_t config)
{
    char *size = size_of(site->name, &site->config);
    uint32_t index = intern_string(&survey->sizes, size);
    if (index >= survey->first_configs.count)
        VEC_PUSH(&survey->first_configs, config);
    else if (survey->first_configs.items[index] != config)
        intern_string(&survey->info->shared_sizes, size);
    free(size);
}

static void add_site(struct survey *survey, uint32_t process, const struct site *site)
{
    const struct launch_config *config = &site->config;
    uint32_t id = intern_string(&survey->symbols, site->name);
    VEC_EXTEND(&survey->kernels, (size_t)id + 1);
    struct kernel *kernel = &survey->kernels.items[id];
    const char *annotation = host_info_annotation(survey->info, process, config->annotation);
    const char *parameters = parameters_of(annotation, site->name);
    if (parameters) {
        add_size(survey, site, 2 * intern_string(&kernel->parameters, parameters) + 1);
        return;
    }
    char *resources = resources_of(annotation, config);
    add_size(survey, site, 2 * intern_string(&kernel->resources, resources));
    free(resources);

    uint32_t key[] = {id, process, config->device};
    uint32_t use = intern_bytes(&survey->use_keys, key, sizeof key);
    if (use == survey->uses.count)
        VEC_PUSH(&survey->uses, (struct use){id, process, config->registers});
    kernel->recompiled |= survey->uses.items[use].registers != config->registers ||
                          after(annotation, ANNOTATION_VERSION);
    kernel->foreign |=
        !has_triton_block(config) || is_of_inductor(site->name) || is_of_library(site->name);
    VEC_EXTEND(&survey->generates_kernels, (size_t)process + 1);
    survey->generates_kernels.items[process] |= is_generated(site->name);
}

static bool may_be_triton(const char *symbol, const struct launch_config *config)
{
    return config->kind == ACTIVITY_KERNEL && config->registers &&
           !text_starts_with(symbol, "_Z") && !strpbrk(symbol, " <(:");
}

static void on_activities(void *context, uint32_t file, const struct activity_batch *batch)
{
    struct survey *survey = context;
    VEC_EACH (site, &batch->sites)
        if (may_be_triton(site->name, &site->config))
            add_site(survey, host_info_process(survey->info, file, site->process), site);
}

/* It depends on no other configuration, so that `diff` finds the same name in another run. */
static char *label_of(const char *symbol, const char *config)
{
    char *fields = copy_string(config + 1), *label = new_string("%s [", symbol);
    const char *separator = "";
    for (char *rest = fields; rest;) {
        const char *field = strsep(&rest, "\t");
        if (text_equal(field, "version=1") || text_equal(field, "num_ctas=1"))
            continue;
        string_append(&label, "%s%s", separator, field);
        separator = ", ";
    }
    string_append(&label, "]");
    free(fields);
    return label;
}

static void add_rows(struct host_info *info, const char *symbol, const struct intern *configs)
{
    VEC_EACH (config, &configs->keys) {
        char *key = new_string("%s%s", symbol, config->bytes);
        if (intern_string(&info->config_keys, key) == info->config_names.count)
            VEC_PUSH(&info->config_names, label_of(symbol, config->bytes));
        free(key);
    }
}

/* Twins matter only to powers that were measured by size, and only launches show all sizes. */
static bool needs_sizes(const struct host_info *info)
{
    VEC_EACH (file, &info->host->files)
        VEC_EACH (meta, &info->recording->files.items[*file].metadata)
            if (meta->kind == METADATA_BURST || meta->kind == METADATA_BORROWED)
                return true;
    return false;
}

/* Reads a file's launches only if it has no intact list of its kernels' variants. */
static void read_sites(struct survey *survey)
{
    struct host_info *info = survey->info;
    enum {
        UNLISTED,
        LISTED,
        DAMAGED
    } *lists = new_array(info->recording->files.count, sizeof *lists);
    bool reads_all = !info->host->running && info->selected.from_ns == TIME_MIN_NS &&
                     info->selected.until_ns == TIME_MAX_NS;
    reads_all = reads_all || needs_sizes(info);
    VEC_EACH (chunk, &info->host->chunks) {
        if (reads_all || chunk->header.type != CHUNK_VARIANTS || lists[chunk->file] == DAMAGED)
            continue;
        const struct activity_batch *batch = recording_read_variants(info->recording, chunk);
        lists[chunk->file] = batch ? LISTED : DAMAGED;
        if (batch)
            on_activities(survey, chunk->file, batch);
    }
    VEC_EACH (chunk, &info->host->chunks) {
        if (chunk->header.type != CHUNK_ACTIVITIES || lists[chunk->file] == LISTED)
            continue;
        const struct activity_batch *batch = recording_read_sites(info->recording, chunk);
        if (batch)
            on_activities(survey, chunk->file, batch);
    }
    free(lists);
}

void triton_configs_survey(struct host_info *info)
{
    if (info->configs_surveyed)
        return;
    info->configs_surveyed = true;
    struct survey survey = {info};
    read_sites(&survey);
    VEC_EACH (use, &survey.uses)
        survey.kernels.items[use->kernel].foreign |= survey.generates_kernels.items[use->process];
    for (uint32_t id = 0; id < survey.kernels.count; id++) {
        struct kernel *kernel = &survey.kernels.items[id];
        add_rows(info, intern_key(&survey.symbols, id), &kernel->parameters);
        if (kernel->recompiled && !kernel->foreign && intern_count(&kernel->resources) > 1)
            add_rows(info, intern_key(&survey.symbols, id), &kernel->resources);
        intern_free(&kernel->parameters);
        intern_free(&kernel->resources);
    }
    intern_free(&survey.symbols);
    intern_free(&survey.use_keys);
    intern_free(&survey.sizes);
    VEC_FREE(&survey.first_configs);
    VEC_FREE(&survey.kernels);
    VEC_FREE(&survey.uses);
    VEC_FREE(&survey.generates_kernels);
}

void triton_configs_rename(const struct host_info *info, struct region_tree *regions,
                           struct launch_site *site)
{
    if (!info->config_names.count || !may_be_triton(site->symbol, &site->config))
        return;
    const char *annotation = host_info_annotation(info, site->process, site->config.annotation);
    const char *parameters = parameters_of(annotation, site->symbol);
    char *resources = resources_of(annotation, &site->config);
    char *key = new_string("%s%s", site->symbol, parameters ? parameters : resources);
    char *size = size_of(site->symbol, &site->config);
    uint32_t index = intern_find_string(&info->config_keys, key);
    if (index != INTERN_ABSENT) {
        site->name = region_tree_intern(regions, info->config_names.items[index]);
        if (intern_find_string(&info->shared_sizes, size) != INTERN_ABSENT)
            site->config.flags |= SITE_TWIN;
    }
    free(size);
    free(key);
    free(resources);
}
