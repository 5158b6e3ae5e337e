#include "record/letter.h"

#include "base/clock.h"

#define TERMINATE(array) ((array)[sizeof(array) - 1] = '\0')

static bool is_time(int64_t t_ns)
{
    return t_ns >= 0 && t_ns <= TIME_MAX_NS;
}

static bool take_name(const struct letter *letter)
{
    if (intern_bytes(&letter->context->name_hashes, letter->context->message, sizeof(uint64_t)) ==
        letter->context->names.count)
        VEC_PUSH(&letter->context->names, copy_string(letter->context->message + sizeof(uint64_t)));
    return true;
}

static const char *name_of(const struct source_context *context, uint64_t hash)
{
    uint32_t name = intern_find(&context->name_hashes, &hash, sizeof hash);
    return name == INTERN_ABSENT ? NULL : context->names.items[name];
}

static bool take_activity(const struct letter *letter)
{
    const struct activity_message *message = (const void *)letter->context->message;
    const struct activity *activity = &message->activity;
    const char *name = name_of(letter->context, message->name_hash);
    if (!name || !is_time(activity->start_ns) || !is_time(activity->end_ns) ||
        (activity_is_timed(activity) && activity->end_ns < activity->start_ns))
        return false;
    struct site site = {name, letter->source->process, message->config};
    writer_add_activity(letter->context->writer, &site, activity);
    letter->source->last_event_ns = MAX(letter->source->last_event_ns, activity->end_ns);
    return true;
}

static bool take_device(const struct letter *letter)
{
    struct device_message *device = (void *)letter->context->message;
    TERMINATE(device->uuid);
    TERMINATE(device->pci);
    TERMINATE(device->model);
    WRITE_METADATA(letter->context, METADATA_DEVICE,
                   .device = {clock_now_ns(), letter->source->process, device->ordinal,
                              device->uuid, device->pci, device->model});
    return true;
}

static bool take_context(const struct letter *letter)
{
    const struct context_message *change = (const void *)letter->context->message;
    if (!is_time(change->t_ns))
        return false;
    WRITE_METADATA(
        letter->context, METADATA_CONTEXT,
        .context = {change->t_ns, letter->source->process, change->ordinal, change->open != 0});
    return true;
}

static bool take_tracing(const struct letter *letter)
{
    const struct tracing_message *change = (const void *)letter->context->message;
    if (!is_time(change->t_ns))
        return false;
    WRITE_METADATA(letter->context, METADATA_TRACING,
                   .tracing = {change->t_ns, letter->source->process, change->on != 0,
                               letter->context->message + sizeof *change});
    return true;
}

static bool take_vendor_loss(const struct letter *letter)
{
    const struct vendor_loss_message *loss = (const void *)letter->context->message;
    if (!is_time(loss->from_ns) || !is_time(loss->until_ns))
        return false;
    WRITE_METADATA(letter->context, METADATA_LOSS,
                   .loss = {loss->from_ns, letter->source->process, loss->until_ns,
                            (int64_t)loss->count, "the vendor's library dropped them"});
    return true;
}

static bool take_note(const struct letter *letter)
{
    WRITE_METADATA(letter->context, METADATA_NOTE,
                   .note = {clock_now_ns(), letter->context->message});
    return true;
}

static bool take_code(const struct letter *letter)
{
    const struct code_message *head = (const void *)letter->context->message;
    writer_add_code(
        letter->context->writer, clock_now_ns(),
        &(struct code_piece){head->code, head->offset, head + 1, letter->size - sizeof *head});
    return true;
}

static bool take_mark(const struct letter *letter)
{
    struct source_context *context = letter->context;
    const struct mark_message *message = (const void *)context->message;
    const char *name = message->name_hash ? name_of(context, message->name_hash) : "";
    if (!name || !is_time(message->mark.t_ns))
        return false;
    if (message->type.kind == MARK_THREAD)
        letter->inbox->thread = (uint32_t)message->mark.value;
    struct mark_site site = {name, letter->source->process, letter->inbox->thread, message->type,
                             0};
    writer_add_mark(context->writer, &site, message->mark);
    return true;
}

static bool take_call(const struct letter *letter)
{
    struct source_context *context = letter->context;
    const struct call_message *message = (const void *)context->message;
    const struct api_call *call = &message->call;
    struct call_site site = {name_of(context, message->site_hash), letter->source->process,
                             letter->inbox->thread};
    if (!site.text || !is_time(call->start_ns) || !is_time(call->end_ns) ||
        call->end_ns < call->start_ns)
        return false;
    writer_add_call(context->writer, &site, call, context->message + sizeof *message);
    return true;
}

static const struct {
    size_t smallest_size;
    bool (*take)(const struct letter *letter);
} handlers[] = {
    [MESSAGE_NAME] = {sizeof(uint64_t), take_name},
    [MESSAGE_ACTIVITY] = {sizeof(struct activity_message), take_activity},
    [MESSAGE_DEVICE] = {sizeof(struct device_message), take_device},
    [MESSAGE_CONTEXT] = {sizeof(struct context_message), take_context},
    [MESSAGE_TRACING] = {sizeof(struct tracing_message), take_tracing},
    [MESSAGE_VENDOR_LOSS] = {sizeof(struct vendor_loss_message), take_vendor_loss},
    [MESSAGE_NOTE] = {0, take_note},
    [MESSAGE_CODE] = {sizeof(struct code_message), take_code},
    [MESSAGE_MARK] = {sizeof(struct mark_message), take_mark},
    [MESSAGE_CALL] = {sizeof(struct call_message), take_call},
};

bool letter_file(const struct letter *letter)
{
    uint32_t type = letter->type;
    letter->context->message[letter->size] = '\0';
    return type < COUNT_OF(handlers) && handlers[type].take &&
           letter->size >= handlers[type].smallest_size && handlers[type].take(letter);
}
