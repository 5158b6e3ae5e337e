#include "record/ingest/message.h"

#include "base/clock.h"

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static bool is_time(int64_t t_ns)
{
    return t_ns >= 0 && t_ns <= TIME_MAX_NS;
}

static bool on_name(const struct message *envelope)
{
    if (intern_bytes(&envelope->context->name_hashes, envelope->context->message,
                     sizeof(uint64_t)) == envelope->context->names.count)
        VEC_PUSH(&envelope->context->names,
                 copy_string(envelope->context->message + sizeof(uint64_t)));
    return true;
}

static const char *name_of(const struct message_sink *context, uint64_t hash)
{
    uint32_t name = intern_find(&context->name_hashes, &hash, sizeof hash);
    return name == INTERN_ABSENT ? NULL : context->names.items[name];
}

static bool on_activity(const struct message *envelope)
{
    const struct activity_message *message = (const void *)envelope->context->message;
    const struct activity *activity = &message->activity;
    const char *name = name_of(envelope->context, message->name_hash);
    if (!name || !is_time(activity->start_ns) || !is_time(activity->end_ns) ||
        (activity_is_timed(activity) && activity->end_ns < activity->start_ns))
        return false;
    struct site site = {name, envelope->traced->process, message->config};
    writer_add_activity(envelope->context->writer, &site, activity);
    envelope->traced->last_event_ns = MAX(envelope->traced->last_event_ns, activity->end_ns);
    return true;
}

static bool on_device(const struct message *envelope)
{
    struct device_message *device = (void *)envelope->context->message;
    TERMINATE(device->uuid);
    TERMINATE(device->pci);
    TERMINATE(device->model);
    WRITE_METADATA(envelope->context, METADATA_DEVICE,
                   .device = {clock_now_ns(), envelope->traced->process, device->ordinal,
                              device->uuid, device->pci, device->model});
    return true;
}

static bool on_context(const struct message *envelope)
{
    const struct context_message *change = (const void *)envelope->context->message;
    if (!is_time(change->t_ns))
        return false;
    WRITE_METADATA(
        envelope->context, METADATA_CONTEXT,
        .context = {change->t_ns, envelope->traced->process, change->ordinal, change->open != 0});
    return true;
}

static bool on_tracing(const struct message *envelope)
{
    const struct tracing_message *change = (const void *)envelope->context->message;
    if (!is_time(change->t_ns))
        return false;
    WRITE_METADATA(envelope->context, METADATA_TRACING,
                   .tracing = {change->t_ns, envelope->traced->process, change->on != 0,
                               envelope->context->message + sizeof *change});
    return true;
}

static bool on_vendor_loss(const struct message *envelope)
{
    const struct vendor_loss_message *loss = (const void *)envelope->context->message;
    if (!is_time(loss->from_ns) || !is_time(loss->until_ns))
        return false;
    WRITE_METADATA(envelope->context, METADATA_LOSS,
                   .loss = {loss->from_ns, envelope->traced->process, loss->until_ns,
                            (int64_t)loss->count, "the vendor's library dropped them"});
    return true;
}

static bool on_note(const struct message *envelope)
{
    WRITE_METADATA(envelope->context, METADATA_NOTE,
                   .note = {clock_now_ns(), envelope->context->message});
    return true;
}

static bool on_code(const struct message *envelope)
{
    const struct code_message *head = (const void *)envelope->context->message;
    writer_add_code(
        envelope->context->writer, clock_now_ns(),
        &(struct code_piece){head->code, head->offset, head + 1, envelope->size - sizeof *head});
    return true;
}

static bool on_mark(const struct message *envelope)
{
    struct message_sink *context = envelope->context;
    const struct mark_message *message = (const void *)context->message;
    const char *name = message->name_hash ? name_of(context, message->name_hash) : "";
    if (!name || !is_time(message->mark.t_ns))
        return false;
    if (message->type.kind == MARK_THREAD)
        envelope->reader->thread = (uint32_t)message->mark.value;
    struct mark_site site = {name, envelope->traced->process, envelope->reader->thread,
                             message->type, 0};
    writer_add_mark(context->writer, &site, message->mark);
    return true;
}

static bool on_call(const struct message *envelope)
{
    struct message_sink *context = envelope->context;
    const struct call_message *message = (const void *)context->message;
    const struct api_call *call = &message->call;
    struct call_site site = {name_of(context, message->site_hash), envelope->traced->process,
                             envelope->reader->thread};
    if (!site.text || !is_time(call->start_ns) || !is_time(call->end_ns) ||
        call->end_ns < call->start_ns)
        return false;
    writer_add_call(context->writer, &site, call, context->message + sizeof *message);
    return true;
}

static const struct {
    size_t min_size;
    bool (*take)(const struct message *envelope);
} handlers[] = {
    [MESSAGE_NAME] = {sizeof(uint64_t), on_name},
    [MESSAGE_ACTIVITY] = {sizeof(struct activity_message), on_activity},
    [MESSAGE_DEVICE] = {sizeof(struct device_message), on_device},
    [MESSAGE_CONTEXT] = {sizeof(struct context_message), on_context},
    [MESSAGE_TRACING] = {sizeof(struct tracing_message), on_tracing},
    [MESSAGE_VENDOR_LOSS] = {sizeof(struct vendor_loss_message), on_vendor_loss},
    [MESSAGE_NOTE] = {0, on_note},
    [MESSAGE_CODE] = {sizeof(struct code_message), on_code},
    [MESSAGE_MARK] = {sizeof(struct mark_message), on_mark},
    [MESSAGE_CALL] = {sizeof(struct call_message), on_call},
};

bool message_record(const struct message *envelope)
{
    uint32_t type = envelope->type;
    envelope->context->message[envelope->size] = '\0';
    return type < COUNT_OF(handlers) && handlers[type].take &&
           envelope->size >= handlers[type].min_size && handlers[type].take(envelope);
}
