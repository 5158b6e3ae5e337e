#include "resolve/losses/losses.h"

#include "resolve/losses/lost_marks.h"
#include "resolve/losses/unreadable_spans.h"

static void add(loss_vec *losses, struct loss loss)
{
    loss.span.until_ns = MAX(loss.span.until_ns, loss.span.from_ns + 1);
    VEC_PUSH(losses, loss);
}

static struct span untraced_span(const struct process_info *process, int64_t t_ns)
{
    VEC_EACH (span, &process->untraced)
        if (span_contains(*span, t_ns))
            return (struct span){t_ns, MIN(span->until_ns, process->life.until_ns)};
    return (struct span){t_ns, process->life.until_ns};
}

static void add_facts(loss_vec *losses, struct host_info *info, uint32_t file, bool dates_marks)
{
    lost_marks_vec marks = {0};
    VEC_EACH (meta, &info->recording->files.items[file].metadata) {
        if (meta->kind != METADATA_LOSS &&
            (meta->kind != METADATA_TRACING || !*meta->tracing.reason))
            continue;
        uint32_t process = host_info_process(info, file, meta->of_process.process);
        struct loss loss = {LOSS_TRACING, .file = file, .process = process, .fact = meta};
        if (meta->kind == METADATA_TRACING) {
            loss.span = untraced_span(&info->processes.items[process], meta->t_ns);
        } else {
            loss.kind = meta->loss.of_marks ? LOSS_MARKS : LOSS_LAUNCHES;
            loss.span = (struct span){meta->t_ns, meta->loss.until_ns};
        }
        if (loss.kind == LOSS_MARKS && dates_marks && loss.span.until_ns <= meta->t_ns)
            VEC_PUSH(&marks, (struct lost_marks){meta->loss.process, loss.span, losses->count});
        add(losses, loss);
    }
    lost_marks_find_starts(info->recording, info->host, file, &marks);
    for (size_t i = 0; losses->count && i < marks.count; i++)
        losses->items[marks.items[i].id].span.from_ns = marks.items[i].span.from_ns;
    VEC_FREE(&marks);
}

static void add_unreadable(loss_vec *losses, const struct host_info *info, uint32_t file)
{
    const struct trace_file *source = &info->recording->files.items[file];
    if (!source->ended && !source->running)
        add(losses, (struct loss){LOSS_FILE_END, unreadable_end(info->recording, info->host, file),
                                  file, ANY_PROCESS});
    span_vec spans = unreadable_damage(info->recording, info->host, file);
    VEC_EACH (span, &spans)
        add(losses, (struct loss){LOSS_DAMAGE, *span, file, ANY_PROCESS});
    VEC_FREE(&spans);
}

loss_vec losses_of_host(struct host_info *info, bool dates_marks)
{
    loss_vec losses = {0};
    VEC_EACH (file, &info->host->files) {
        add_facts(&losses, info, *file, dates_marks);
        add_unreadable(&losses, info, *file);
    }
    for (uint32_t i = 0; i < info->processes.count; i++) {
        const struct process_info *process = &info->processes.items[i];
        if (process->complete_until_ns < process->life.until_ns)
            add(&losses, (struct loss){LOSS_TRACE_END,
                                       {process->complete_until_ns, process->life.until_ns},
                                       process->file,
                                       i});
    }
    return losses;
}
