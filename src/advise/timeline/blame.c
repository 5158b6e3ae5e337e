#include "advise/timeline/blame.h"

#include "base/text.h"
#include "resolve/symbols/kept_symbols.h"
#include "symbol/kernel_families.h"
#include "symbol/kernel_names.h"
#include "symbol/stack_resolver.h"

#define MIN_REGION_SHARE 0.5
#define MIN_LINE_SHARE 0.1 /* below this, the time is spread over the code */
#define FUNCTION_WIDTH 40

void blame_add(struct blame *blame, struct host_place place, double seconds)
{
    blame->seconds += seconds;
    VEC_EXTEND(&blame->by_region, (size_t)place.region + 1);
    blame->by_region.items[place.region] += seconds;
    if (!place.callpath)
        return;
    uint32_t index = intern_bytes(&blame->callpaths, &place.callpath, sizeof place.callpath);
    if (index == blame->by_callpath.count)
        VEC_PUSH(&blame->by_callpath, (struct blamed_path){place.callpath});
    blame->by_callpath.items[index].seconds += seconds;
}

char *blame_region(const struct blame *blame, const struct region_tree *regions)
{
    double *within_s = copy_array(blame->by_region.items, blame->by_region.count, sizeof(double));
    char *text = NULL;
    /* Children have higher numbers than their parents, so the first to hold most is innermost. */
    for (size_t node = blame->by_region.count; !text && node-- > TREE_ROOT + 1;) {
        double share = within_s[node] / blame->seconds;
        within_s[regions->tree.nodes.items[node].key.parent] += within_s[node];
        if (share > MIN_REGION_SHARE) {
            char *path = region_tree_path(regions, (uint32_t)node);
            text = new_string("%.0f%% is due to the region %s", 100 * share, path);
            free(path);
        }
    }
    free(within_s);
    return text;
}

/* The innermost frame in the user's code. In a Python program, that is a Python frame. */
static const struct stack_frame *own_frame(const stack_vec *frames)
{
    bool of_python = false;
    VEC_EACH (frame, frames)
        of_python |= frame->kind == FRAME_PYTHON;
    const struct stack_frame *fallback = NULL;
    VEC_EACH (frame, frames) {
        if (!frame->file || !*frame->file || (of_python && frame->kind != FRAME_PYTHON))
            continue;
        if (!name_has_any(frame->file, "-packages/|/lib/python|^/usr/include|/cuda|^<"))
            return frame;
        fallback = fallback ? fallback : frame;
    }
    return fallback;
}

char *blame_line(const struct blame *blame, const struct recording *recording)
{
    if (!blame->by_callpath.count)
        return NULL;
    struct stack_resolver resolver = {0};
    VEC_EACH (file, &recording->files)
        kept_symbols_load(&resolver, file);
    stack_vec frames = {0};
    struct intern lines = {0};
    VEC(double) seconds = {0};
    uint32_t top = 0;
    double all_s = 0;
    VEC_EACH (path, &blame->by_callpath) {
        all_s += path->seconds;
        stack_resolver_frames(&resolver, path->callpath, true, &frames);
        const struct stack_frame *frame = own_frame(&frames);
        if (!frame)
            continue;
        char *function = name_shorten(frame->function, FUNCTION_WIDTH);
        char *text = new_string("%s:%u (%s)", basename(frame->file), frame->line, function);
        uint32_t line = intern_string(&lines, text);
        free(text);
        free(function);
        VEC_EXTEND(&seconds, (size_t)line + 1);
        seconds.items[line] += path->seconds;
        top = seconds.items[line] > seconds.items[top] ? line : top;
    }
    double share = seconds.count ? seconds.items[top] / all_s : 0;
    char *text =
        seconds.count && share >= MIN_LINE_SHARE
            ? new_string("%.0f%% is due to %s", 100 * share, (const char *)intern_key(&lines, top))
            : NULL;
    VEC_FREE(&seconds);
    intern_free(&lines);
    VEC_FREE(&frames);
    stack_resolver_free(&resolver);
    return text;
}

void blame_free(struct blame *blame)
{
    VEC_FREE(&blame->by_region);
    intern_free(&blame->callpaths);
    VEC_FREE(&blame->by_callpath);
}
