#include "resolve/frameworks/xla_ranges.h"

#include "base/text.h"
#include "resolve/frameworks/xla_graph_order.h"
#include "resolve/frameworks/xla_titles.h"

/* What a thread is executing. It is hashed as bytes, and its titles are interned. */
struct context {
    const char *module, *thunk; /* the innermost of each, or NULL */
    uint32_t process;
    uint32_t compiling; /* its launches are trial runs */
};

/* A range of XLA, or any other that began inside one. */
struct open_range {
    uint64_t stack;
    struct context context;
    bool is_region, began_compiler;
    bool lists_thunks; /* it is the first execution of a module */
};

typedef VEC(struct open_range) range_vec;

struct xla_module {
    const char *function;
    struct xla_graph_order order;
};

struct xla_ranges {
    struct region_tree *regions;
    const struct host_info *info;
    VEC(range_vec) threads;
    VEC(bool) compiling; /* by process */
    struct intern module_keys, contexts, node_keys;
    VEC(struct xla_module) modules;
    VEC(uint32_t) nodes;
};

struct xla_ranges *xla_ranges_create(struct region_tree *regions, const struct host_info *info)
{
    return copy_array(&(struct xla_ranges){regions, info}, 1, sizeof(struct xla_ranges));
}

void xla_ranges_free(struct xla_ranges *xla)
{
    VEC_EACH (open, &xla->threads)
        VEC_FREE(open);
    VEC_FREE(&xla->threads);
    VEC_FREE(&xla->compiling);
    VEC_EACH (module, &xla->modules)
        xla_graph_order_free(&module->order);
    VEC_FREE(&xla->modules);
    VEC_FREE(&xla->nodes);
    intern_free(&xla->module_keys);
    intern_free(&xla->contexts);
    intern_free(&xla->node_keys);
    free(xla);
}

static struct xla_module *module_of(struct xla_ranges *xla, const struct context *context)
{
    uintptr_t key[] = {context->process, (uintptr_t)context->module};
    uint32_t index = intern_bytes(&xla->module_keys, key, sizeof key);
    if (index == xla->modules.count) {
        char *name = xla_function_name(context->module);
        VEC_PUSH(&xla->modules, (struct xla_module){region_tree_intern(xla->regions, name)});
        free(name);
    }
    return &xla->modules.items[index];
}

/* The compiler's worker threads get no region, so their trial runs go to the one that waits. */
static const char *begin_compiler(struct xla_ranges *xla, struct open_range *range)
{
    bool *compiling = &xla->compiling.items[range->context.process];
    range->context.compiling = true;
    range->began_compiler = !*compiling;
    *compiling = true;
    return range->began_compiler ? region_tree_intern(xla->regions, XLA_COMPILATION) : NULL;
}

/* Returns the name of the region that begins, or NULL. */
static const char *begin(struct xla_ranges *xla, const struct open_range *outer,
                         struct open_range *range, const char *title)
{
    enum xla_range_kind kind = xla_title_kind(title);
    if (kind == XLA_NONE)
        return title;
    if (range->context.compiling)
        return NULL;
    VEC_EXTEND(&xla->compiling, (size_t)range->context.process + 1);
    bool is_trial = kind == XLA_MODULE && xla->compiling.items[range->context.process] &&
                    !strstr(title, ",program_id=");
    if (kind == XLA_COMPILER || is_trial)
        return begin_compiler(xla, range);
    if (kind == XLA_THUNK) {
        range->context.thunk = title;
        if (outer && outer->lists_thunks && !strstr(title, "hlo_op=command_buffer"))
            VEC_PUSH(&module_of(xla, &range->context)->order.thunks, title);
        return NULL;
    }
    range->context.module = title;
    range->context.thunk = NULL;
    size_t known = xla->modules.count;
    const char *function = module_of(xla, &range->context)->function;
    range->lists_thunks = xla->modules.count > known;
    return function;
}

static void close_range(struct xla_ranges *xla, range_vec *open, size_t index)
{
    struct open_range *range = &open->items[index];
    if (range->began_compiler)
        xla->compiling.items[range->context.process] = false;
    memmove(range, range + 1, (--open->count - index) * sizeof *range);
}

/* Returns whether a region ends. */
static bool end(struct xla_ranges *xla, range_vec *open, uint64_t stack)
{
    for (size_t i = open->count; i-- > 0;) {
        if (open->items[i].stack != stack)
            continue;
        bool is_region = open->items[i].is_region;
        close_range(xla, open, i);
        return is_region;
    }
    return true;
}

bool xla_ranges_filter(struct xla_ranges *xla, uint32_t process, uint32_t thread,
                       struct mark_type type, struct mark mark, const char **name)
{
    VEC_EXTEND(&xla->threads, (size_t)thread + 1);
    range_vec *open = &xla->threads.items[thread];
    bool pushed = type.region == REGION_PUSHED;
    if (type.kind == MARK_BEGIN && pushed && (open->count || xla_title_kind(*name) != XLA_NONE)) {
        const struct open_range *outer = open->count ? VEC_LAST(open) : NULL;
        struct open_range range = {mark.value, {.process = process}};
        if (outer)
            range.context = outer->context;
        *name = begin(xla, outer, &range, *name);
        range.is_region = *name != NULL;
        VEC_PUSH(open, range);
        return range.is_region;
    }
    while (type.kind == MARK_THREAD_END && open->count)
        close_range(xla, open, open->count - 1);
    return type.kind != MARK_END || !pushed || end(xla, open, mark.value);
}

uint32_t xla_ranges_context(struct xla_ranges *xla, uint32_t thread)
{
    if (thread >= xla->threads.count || !xla->threads.items[thread].count)
        return 0;
    const struct context *context = &VEC_LAST(&xla->threads.items[thread])->context;
    return 1 + intern_bytes(&xla->contexts, context, sizeof *context);
}

static uint32_t operation_node(struct xla_ranges *xla, uint32_t region, const char *module,
                               const char *thunk)
{
    uintptr_t key[] = {region, (uintptr_t)module, (uintptr_t)thunk};
    uint32_t index = intern_bytes(&xla->node_keys, key, sizeof key);
    if (index < xla->nodes.count)
        return xla->nodes.items[index];
    string_vec scopes = xla_scopes(module, thunk);
    for (size_t i = 0; i < MIN(scopes.count, MAX_REGION_DEPTH); i++)
        region =
            region_tree_node(xla->regions, region,
                             region_tree_intern(xla->regions, scopes.items[i]), KIND_OPERATION);
    string_vec_free(&scopes);
    VEC_PUSH(&xla->nodes, region);
    return region;
}

uint32_t xla_ranges_node(struct xla_ranges *xla, const struct launch_site *site,
                         const struct activity *activity, const struct launch_origin *origin)
{
    if (!origin->xla_context)
        return origin->scope.region;
    const struct context *context = intern_key(&xla->contexts, origin->xla_context - 1);
    const char *annotation =
        host_info_annotation(xla->info, site->process, site->config.annotation);
    const char *thunk = NULL;
    if (annotation && xla_title_kind(annotation) == XLA_THUNK)
        thunk = annotation;
    else if (context->module && site->config.flags & SITE_IN_GRAPH &&
             site->config.kind == ACTIVITY_KERNEL)
        thunk = xla_graph_order_next(&module_of(xla, context)->order, site->symbol, activity);
    thunk = thunk ? thunk : context->thunk;
    return thunk && !context->compiling
               ? operation_node(xla, origin->scope.region, context->module, thunk)
               : origin->scope.region;
}
