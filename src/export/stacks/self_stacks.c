#include "export/stacks/self_stacks.h"

#include <math.h>

#include "base/text.h"
#include "report/profile_build.h"
#include "report/registry.h"
#include "report/tree/tree_row.h"
#include "report/views/kernel.h"
#include "table/notes.h"

static const struct view *view_of(const struct export_job *job, const struct profile *profile)
{
    if (job->by ? text_equal(job->by, "callpath") : callpath_rows(profile)->count > 0)
        return &callpath_view;
    if (job->by ? text_equal(job->by, "region") : region_rows(profile)->count > 0)
        return &region_view;
    return &kernel_view;
}

struct profile *self_stacks_load(const struct export_job *job, struct error *error)
{
    struct profile *profile = profile_load(job->recording, job->options);
    const struct view *view = view_of(job, profile);
    string_vec notes = notes_for(&profile->notes, view->topics);
    VEC_EACH (note, &notes)
        job->tell(*note);
    string_vec_free(&notes);
    if (isnan(profile->run.joules))
        error_set(error, "no energy was measured, so there are no joules to stack; "
                         "--to html and --to perfetto can show the times alone");
    else if (view->is_tree && !profile_table(profile, view->tables[0]).row_count)
        error_set(error, "this recording has nothing to stack by %s; leave out --by", job->by);
    else
        return profile;
    profile_free(profile);
    return NULL;
}

static void walk_kernels(const struct profile *profile, const struct self_stack_sink *sink)
{
    VEC_EACH (row, kernel_rows(profile)) {
        const struct tally *tally = &row->tally;
        sink->add(sink->context, &(struct self_stack){&tally->name, 1, tally->calls, tally->seconds,
                                                      tally->joules});
    }
}

/* A row's inclusive launches and time. A region's own calls and host time would not add up. */
static struct self_stack inclusive_of(const struct tree_row *row)
{
    if (!kind_is_work(row->kind))
        return (struct self_stack){.launches = row->tally.calls, .seconds = row->tally.seconds};
    return (struct self_stack){.launches = row->launches,
                               .seconds = row->launch_seconds + fmax(row->waiting_seconds, 0)};
}

static void walk_tree(const tree_row_vec *rows, const struct self_stack_sink *sink)
{
    VEC(const char *) frames = {0};
    const struct tree_row *end = rows->items + rows->count;
    VEC_EACH (row, rows) {
        frames.count = (size_t)row->depth;
        VEC_PUSH(&frames, row->tally.name);
        struct self_stack stack = inclusive_of(row);
        for (const struct tree_row *below = row + 1; below < end && below->depth > row->depth;
             below++) {
            if (below->depth > row->depth + 1)
                continue;
            stack.launches -= inclusive_of(below).launches;
            stack.seconds -= inclusive_of(below).seconds;
        }
        stack.frames = frames.items;
        stack.depth = frames.count;
        stack.joules = row->self_joules;
        sink->add(sink->context, &stack);
    }
    VEC_FREE(&frames);
}

void self_stacks_walk(const struct export_job *job, const struct profile *profile,
                      const struct self_stack_sink *sink)
{
    const struct view *view = view_of(job, profile);
    if (view->is_tree)
        walk_tree(profile_rows(profile, view->tables[0]), sink);
    else
        walk_kernels(profile, sink);
}
