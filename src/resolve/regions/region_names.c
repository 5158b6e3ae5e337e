#include "resolve/regions/region_names.h"

#include "symbol/kernel_names.h"

/* As in "omp parallel in solve (heat.c:42)". */
static char *name_of_construct(struct stack_resolver *resolver, const char *recorded)
{
    int length = (int)strcspn(recorded, "\n");
    stack_vec frames = {0};
    stack_resolver_frames(resolver, recorded + length, false, &frames);
    if (!frames.count) {
        VEC_FREE(&frames);
        return new_string("%.*s", length, recorded);
    }
    const struct stack_frame *frame = frames.items;
    const char *slash = strrchr(frame->file, '/');
    char *function = name_shorten(frame->function, 200);
    char *name = frame->line ? new_string("%.*s in %s (%s:%u)", length, recorded, function,
                                          slash ? slash + 1 : frame->file, frame->line)
                             : new_string("%.*s in %s", length, recorded, function);
    free(function);
    VEC_FREE(&frames);
    return name;
}

char *region_name_of_mark(struct stack_resolver *resolver, const char *recorded,
                          struct mark_type *type)
{
    if (type->kind != MARK_BEGIN)
        return copy_string(recorded);
    if (type->region != REGION_OPENMP_PARALLEL && type->region != REGION_OPENMP_TARGET)
        return region_is_loop(type->region) ? name_of_label(recorded) : copy_string(recorded);
    type->region = type->region == REGION_OPENMP_PARALLEL ? REGION_PARALLEL_FOR : REGION_PUSHED;
    return name_of_construct(resolver, recorded);
}
