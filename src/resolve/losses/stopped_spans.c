#include "resolve/losses/stopped_spans.h"

span_vec stopped_spans_of_file(const struct trace_file *file)
{
    span_vec spans = {0};
    int64_t last_ns = TIME_MIN_NS;
    VEC_EACH (meta, &file->metadata) {
        /* A rotated file repeats earlier facts. */
        if (meta->kind != METADATA_SWITCH || meta->t_ns < last_ns || meta->t_ns >= TIME_MAX_NS)
            continue;
        last_ns = meta->t_ns;
        spans_switch(&spans, !meta->switched.on, meta->t_ns);
    }
    return spans;
}

span_vec stopped_spans_of_host(const struct recording *recording, const struct trace_host *host)
{
    span_vec all = {0};
    VEC_EACH (index, &host->files) {
        const struct trace_file *file = &recording->files.items[*index];
        span_vec own = stopped_spans_of_file(file);
        VEC_EACH (span, &own)
            if (span->from_ns < file->end_ns)
                VEC_PUSH(&all, (struct span){span->from_ns, MIN(span->until_ns, file->end_ns)});
        VEC_FREE(&own);
    }
    spans_join(&all, 0);
    return all;
}
