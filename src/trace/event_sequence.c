#include "trace/event_sequence.h"

#include "trace/chunk_walk.h"

struct pass {
    struct sequence *sequence;
    VEC(struct event) waiting;
    uint64_t event_count;
    bool ended;
    struct intern texts, configs, label_keys; /* copies that outlive the chunks */
    VEC(struct call_label *) labels;
};

static bool is_wanted(const struct pass *pass, int64_t t_ns)
{
    return t_ns >= pass->sequence->from_ns && t_ns < pass->sequence->until_ns;
}

static void add(struct pass *pass, struct event event)
{
    event.order = pass->event_count++;
    if (is_wanted(pass, event.t_ns))
        VEC_PUSH(&pass->waiting, event);
}

static const char *intern_text(struct pass *pass, const char *text)
{
    return intern_key(&pass->texts, intern_string(&pass->texts, text));
}

static void add_samples(void *pass, const char *sensor_id, enum channel channel,
                        const struct sample *samples, size_t count)
{
    const char *name = intern_text(pass, sensor_id);
    for (size_t i = 0; i < count; i++)
        add(pass, (struct event){samples[i].t_ns, 0, EVENT_SAMPLE, .name = name,
                                 .sample = {channel, samples[i].value}});
}

static void add_activities(void *context, uint32_t file, const struct activity_batch *batch)
{
    (void)file;
    struct pass *pass = context;
    VEC_EACH (item, &batch->activities) {
        const struct site *site = &batch->sites.items[item->site];
        uint32_t config = intern_bytes(&pass->configs, &site->config, sizeof site->config);
        add(pass, (struct event){item->activity.start_ns, 0, EVENT_ACTIVITY, site->process,
                                 site->config.thread, intern_text(pass, site->name),
                                 .work = {intern_key(&pass->configs, config), item->activity}});
    }
}

static void add_marks(void *pass, uint32_t file, const struct mark_batch *batch)
{
    (void)file;
    VEC_EACH (item, &batch->marks) {
        const struct mark_site *site = &batch->sites.items[item->site];
        add(pass,
            (struct event){item->mark.t_ns, 0, EVENT_MARK, site->process, site->thread,
                           intern_text(pass, site->name), .mark = {site->type, item->mark.value}});
    }
}

static const struct call_label *label_of(struct pass *pass, const char *text)
{
    uint32_t id = intern_string(&pass->label_keys, text);
    if (id == pass->labels.count) {
        struct call_label label = call_label_parse(text);
        VEC_PUSH(&pass->labels, copy_array(&label, 1, sizeof label));
    }
    return pass->labels.items[id];
}

static void add_calls(void *pass, uint32_t file, const struct call_batch *batch)
{
    (void)file;
    VEC_EACH (item, &batch->calls) {
        const struct call_site *site = &batch->sites.items[item->site];
        const char *arguments = call_arguments(batch, item);
        if (!is_wanted(pass, item->call.start_ns))
            continue;
        const struct call_label *label = label_of(pass, site->text);
        add(pass,
            (struct event){item->call.start_ns, 0, EVENT_CALL, site->process, site->thread,
                           label->function,
                           .api = {label, item->call, *arguments ? copy_string(arguments) : NULL}});
    }
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;
    return a->t_ns != b->t_ns ? COMPARE(a->t_ns, b->t_ns) : COMPARE(a->order, b->order);
}

static bool deliver_until(void *context, int64_t until_ns)
{
    struct pass *pass = context;
    VEC_SORT(&pass->waiting, compare_events);
    size_t delivered = 0;
    for (; delivered < pass->waiting.count && pass->waiting.items[delivered].t_ns < until_ns;
         delivered++) {
        const struct event *event = &pass->waiting.items[delivered];
        pass->ended = pass->ended || !pass->sequence->take(pass->sequence->context, event);
        if (event->kind == EVENT_CALL)
            free(event->api.arguments);
    }
    VEC_DROP_FRONT(&pass->waiting, delivered);
    return !pass->ended;
}

void sequence_walk(struct recording *recording, const struct trace_host *host, uint32_t file,
                   struct sequence *sequence)
{
    struct pass pass = {sequence};
    struct file_position *position = &sequence->position;
    const struct trace_file *source = &recording->files.items[file];
    for (; position->metadata < source->metadata.count; position->metadata++) {
        const struct metadata *meta = &source->metadata.items[position->metadata];
        add(&pass, (struct event){meta->t_ns, 0, EVENT_METADATA, .name = "", .meta = meta});
    }
    struct trace_host file_chunks = {0};
    uint64_t start_offset = position->offset;
    VEC_EACH (chunk, &host->chunks) {
        if (chunk->file != file || chunk->payload_offset <= start_offset)
            continue;
        position->offset = MAX(position->offset, chunk->payload_offset);
        if (chunk->header.last_ns >= sequence->from_ns &&
            chunk->header.first_ns < sequence->until_ns)
            VEC_PUSH(&file_chunks.chunks, *chunk);
    }
    walk_host(recording, &file_chunks,
              &(struct walker){add_samples, add_activities, deliver_until, &pass, add_marks,
                               .calls = add_calls});
    deliver_until(&pass, INT64_MAX);

    VEC_FREE(&file_chunks.chunks);
    VEC_FREE(&pass.waiting);
    intern_free(&pass.texts);
    intern_free(&pass.configs);
    intern_free(&pass.label_keys);
    VEC_EACH (label, &pass.labels) {
        free((*label)->interface);
        free(*label);
    }
    VEC_FREE(&pass.labels);
}

const char *event_kind_name(const struct event *event)
{
    static const char *const of_work[] = {"kernel", "copy", "memset", "pause", "work"};
    static const char *const of_marks[] = {"thread", "enter", "leave", "declare", "launch",
                                           "stack",  "pc",    "gone",  "mark"};
    switch (event->kind) {
    case EVENT_METADATA:
        return metadata_kind_name(event->meta->kind);
    case EVENT_SAMPLE:
        return "sample";
    case EVENT_ACTIVITY:
        return of_work[MIN(event->work.config->kind, COUNT_OF(of_work) - 1)];
    case EVENT_MARK:
        return of_marks[MIN(event->mark.type.kind, COUNT_OF(of_marks) - 1)];
    default:
        return "call";
    }
}

char *event_metadata_fields(const struct event *event)
{
    json_t *json = metadata_to_json(event->meta);
    json_object_del(json, "fact");
    json_object_del(json, "t_ns");
    char *fields = json_dumps(json, 0);
    json_decref(json);
    return fields ? fields : copy_string("");
}
