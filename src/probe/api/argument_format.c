/* Walks the generated description of each type. The program may pass an invalid pointer that the
 * vendor never reads, so pointers are followed only through peek(). */
#include "probe/api/argument_format.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#define MAX_ITEMS 8
#define MAX_BYTES 32
#define MAX_TEXT_BYTES 1024
#define MAX_VALUE_BYTES 2048
#define MIN_PAGE_BYTES 4096
/* Inlined, these would make put_value() save registers and stack for every plain number. */
#define NOINLINE __attribute__((noinline))

struct formatter {
    struct line *line;
    const struct api_description *description;
    const struct call_frame *frame;
};

struct stack_bounds {
    const char *begin, *end;
};

THREAD_PART(struct stack_bounds, stack_of, NULL);

NOINLINE static void find_stack(struct stack_bounds *stack)
{
    pthread_attr_t attributes;
    void *begin = stack; /* an empty range, if the stack cannot be found */
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &begin, &size);
        pthread_attr_destroy(&attributes);
    }
    stack->begin = begin;
    stack->end = stack->begin + size;
}

/* Most arguments are on this thread's stack, and are copied directly. Other memory is read with
 * process_vm_readv(), which fails where a load would crash. */
static bool peek(struct thread_state *thread, void *to, const void *from, size_t size)
{
    struct stack_bounds *stack = stack_of(thread);
    if (!stack->end)
        find_stack(stack);
    uintptr_t here = (uintptr_t)__builtin_frame_address(0), start = (uintptr_t)from;
    uintptr_t end = (uintptr_t)stack->end;
    if (here >= (uintptr_t)stack->begin && start >= here && start < end && size <= end - start) {
        if (size == sizeof(uint64_t))
            memcpy(to, from, sizeof(uint64_t));
        else
            memcpy(to, from, size);
        return true;
    }
    return process_vm_readv(getpid(), &(struct iovec){to, size}, 1,
                            &(struct iovec){(void *)from, size}, 1, 0) == (ssize_t)size;
}

static uint64_t unsigned_at(const void *value, size_t size)
{
    /* The usual sizes are special cases: a memcpy() of variable size is a call, and a load wider
     * than the last store defeats store forwarding. */
    uint64_t wide;
    uint32_t narrow;
    if (size >= sizeof wide)
        return *(uint64_t *)memcpy(&wide, value, sizeof wide);
    if (size == sizeof narrow)
        return *(uint32_t *)memcpy(&narrow, value, sizeof narrow);
    uint64_t number = 0;
    while (size--)
        number = number << 8 | ((const unsigned char *)value)[size];
    return number;
}

static int64_t signed_at(const void *value, size_t size)
{
    unsigned spare_bits = size && size < 8 ? 64 - 8 * (unsigned)size : 0;
    return (int64_t)(unsigned_at(value, size) << spare_bits) >> spare_bits;
}

static void put_name(struct line *line, const struct api_description *description, uint32_t name)
{
    line_put_padded(line, description->names + name, (uint8_t)description->names[name - 1]);
}

static void put_handle(struct line *line, uint64_t handle)
{
    if (handle)
        line_put_hexadecimal(line, handle);
    else
        line_put(line, "NULL");
}

void arguments_put_constant(struct line *line, const struct api_description *description,
                            uint32_t type, int64_t value)
{
    const struct api_type *described = &description->types[type];
    const struct api_constant *constants = description->constants + described->first;
    for (size_t i = 0; i < described->count; i++)
        if ((uint32_t)constants[i].value == (uint32_t)value) {
            put_name(line, description, constants[i].name);
            return;
        }
    line_put_signed(line, value);
}

NOINLINE static void put_flags(const struct formatter *formatter, const struct api_type *type,
                               uint64_t flags)
{
    const struct api_constant *constants = formatter->description->constants + type->first;
    const char *separator = "";
    /* Backwards, since a name for several flags follows theirs. */
    for (size_t i = type->count; i-- > 0;) {
        uint64_t bits = (uint64_t)constants[i].value;
        if (!bits || (flags & bits) != bits)
            continue;
        line_put(formatter->line, separator);
        put_name(formatter->line, formatter->description, constants[i].name);
        flags &= ~bits;
        separator = "|";
    }
    if (flags) {
        line_put(formatter->line, separator);
        line_put_hexadecimal(formatter->line, flags);
    } else if (!*separator) {
        line_put(formatter->line, "0");
    }
}

NOINLINE static void put_real(struct line *line, const void *value, size_t size)
{
    float single = 0;
    double real = 0;
    memcpy(size == sizeof single ? (void *)&single : &real, value, MIN(size, sizeof real));
    char text[32];
    snprintf(text, sizeof text, "%g", real + single);
    line_put(line, text);
}

/* A page at a time, since the string may end just before one that is not there. */
NOINLINE static void put_text(const struct formatter *formatter, const char *text)
{
    char copy[MAX_TEXT_BYTES];
    size_t size = 0;
    while (text && size < sizeof copy && !memchr(copy, 0, size)) {
        size_t piece = MIN_PAGE_BYTES - (uintptr_t)(text + size) % MIN_PAGE_BYTES;
        piece = MIN(piece, sizeof copy - size);
        if (!peek(formatter->frame->thread, copy + size, text + size, piece))
            break;
        size += piece;
    }
    if (!size) {
        put_handle(formatter->line, (uintptr_t)text);
        return;
    }
    line_put_quoted(formatter->line, copy, size);
    line_put(formatter->line, memchr(copy, 0, size) ? "" : "...");
}

static bool reads_as_text(const unsigned char *bytes, size_t size)
{
    size_t length = 0;
    while (length < size &&
           ((bytes[length] >= ' ' && bytes[length] <= '~') || bytes[length] == '\n'))
        length++;
    return length >= 4 && (length < size ? !bytes[length] : size == MAX_BYTES);
}

/* A kernel's argument or the answer to a query, whose type is not declared. */
NOINLINE static void put_bytes(const struct formatter *formatter, const void *pointer, size_t size)
{
    struct line *line = formatter->line;
    unsigned char bytes[MAX_BYTES];
    size_t shown = MIN(size, sizeof bytes);
    if (!pointer || !shown || !peek(formatter->frame->thread, bytes, pointer, shown)) {
        put_handle(line, (uintptr_t)pointer);
    } else if (size > sizeof(uint64_t) && reads_as_text(bytes, shown)) {
        put_text(formatter, pointer);
    } else {
        for (size_t at = 0; at < shown; at += sizeof(uint64_t)) {
            line_put(line, at ? ", " : "[");
            line_put_hexadecimal(line, unsigned_at(bytes + at, shown - at));
        }
        line_put(line, shown < size ? ", ...]" : "]");
    }
}

/* NOLINTBEGIN(misc-no-recursion): types nest, as deep as the generator lets them */
static void put_value(const struct formatter *formatter, uint32_t type, const void *value,
                      uint64_t length);

NOINLINE static void put_struct(const struct formatter *formatter, const struct api_type *type,
                                const char *value)
{
    const struct api_field *fields = formatter->description->fields + type->first;
    line_put(formatter->line, "{");
    for (size_t i = 0; i < type->count; i++) {
        put_name(formatter->line, formatter->description, fields[i].label);
        put_value(formatter, fields[i].type, value + fields[i].offset, 1);
    }
    line_put(formatter->line, "}");
}

static void put_items(const struct formatter *formatter, uint32_t type, const char *items,
                      size_t shown, uint64_t count)
{
    line_put(formatter->line, "[");
    for (size_t i = 0; i < shown; i++) {
        if (i)
            line_put(formatter->line, ", ");
        put_value(formatter, type, items + i * formatter->description->types[type].size, 1);
    }
    line_put(formatter->line, shown < count ? ", ...]" : "]");
}

NOINLINE static void put_pointed(const struct formatter *formatter, const struct api_type *type,
                                 const void *pointer, uint64_t length)
{
    _Alignas(16) char items[MAX_VALUE_BYTES];
    const struct api_type *item = &formatter->description->types[type->first];
    uint64_t count = type->count ? type->count : length;
    size_t shown = MIN(count, MAX_ITEMS);
    while (shown * item->size > sizeof items)
        shown--;
    bool has_values =
        pointer && shown && (type->form == FORM_INPUT || formatter->frame->result == 0);
    if (!has_values || !peek(formatter->frame->thread, items, pointer, shown * item->size))
        put_handle(formatter->line, (uintptr_t)pointer);
    else if (count == 1 && item->form == FORM_STRUCT)
        put_struct(formatter, item, items);
    else
        put_items(formatter, type->first, items, shown, count);
}

NOINLINE static void put_pairs(const struct formatter *formatter, uint32_t key_type,
                               const uint64_t *pairs)
{
    struct thread_state *thread = formatter->frame->thread;
    uint64_t key, value;
    if (!pairs || !peek(thread, &key, pairs, sizeof key)) {
        put_handle(formatter->line, (uintptr_t)pairs);
        return;
    }
    line_put(formatter->line, "{");
    for (size_t i = 0; key && i < MAX_ITEMS && peek(thread, &value, ++pairs, sizeof value); i++) {
        line_put(formatter->line, i ? ", " : "");
        put_value(formatter, key_type, &key, 1);
        line_put(formatter->line, "=");
        line_put_hexadecimal(formatter->line, value);
        key = peek(thread, &key, ++pairs, sizeof key) ? key : 0;
    }
    line_put(formatter->line, key ? ", ...}" : "}");
}

static void put_value(const struct formatter *formatter, uint32_t type, const void *value,
                      uint64_t length)
{
    const struct api_type *described = &formatter->description->types[type];
    struct line *line = formatter->line;
    size_t size = described->size;
    const void *pointer = NULL;
    if (size == sizeof pointer)
        memcpy(&pointer, value, sizeof pointer);
    switch (described->form) {
    case FORM_SIGNED:
        return line_put_signed(line, signed_at(value, size));
    case FORM_UNSIGNED:
        return line_put_unsigned(line, unsigned_at(value, size));
    case FORM_REAL:
        return put_real(line, value, size);
    case FORM_HANDLE:
        return put_handle(line, unsigned_at(value, size));
    case FORM_TEXT:
        return put_text(formatter, pointer);
    case FORM_CHARS:
        return line_put_quoted(line, value, size);
    case FORM_BYTES:
        return put_bytes(formatter, pointer, formatter->frame->result == 0 ? length : 0);
    case FORM_ENUM:
        return arguments_put_constant(line, formatter->description, type, signed_at(value, size));
    case FORM_FLAGS:
        return put_flags(formatter, described, unsigned_at(value, size));
    case FORM_STRUCT:
        return put_struct(formatter, described, value);
    case FORM_ARRAY:
        return put_items(formatter, described->first, value, MIN(described->count, MAX_ITEMS),
                         described->count);
    case FORM_INPUT:
    case FORM_OUTPUT:
        return put_pointed(formatter, described, pointer, length);
    case FORM_PAIRS:
        return put_pairs(formatter, described->first, pointer);
    default:
        return line_put(line, "{...}");
    }
}
/* NOLINTEND(misc-no-recursion) */

/* The parameter is a number, or else points at one. */
static uint64_t length_in(const struct call_frame *frame, int parameter)
{
    const struct api_description *description = frame->api->description;
    const struct api_type *type =
        &description->types[description->fields[frame->function->first_parameter + parameter].type];
    if (type->form != FORM_INPUT && type->form != FORM_OUTPUT)
        return unsigned_at(call_argument(frame, parameter), type->size);
    uint64_t length = 0;
    const void *pointer = ARGUMENT(frame, parameter, void *);
    size_t size = MIN(description->types[type->first].size, sizeof length);
    return pointer && peek(frame->thread, &length, pointer, size) ? length : 0;
}

void arguments_put(struct line *line, const struct call_frame *frame)
{
    const struct api_function *function = frame->function;
    struct formatter formatter = {line, frame->api->description, frame};
    const struct api_field *parameters = formatter.description->fields + function->first_parameter;
    for (int i = 0; i < function->parameter_count; i++) {
        int length = parameters[i].length;
        put_name(line, formatter.description, parameters[i].label);
        put_value(&formatter, parameters[i].type, call_argument(frame, i),
                  length == API_NO_PARAMETER ? 1 : length_in(frame, length));
    }
    if (function->returned && frame->returned) {
        line_put(line, function->parameter_count ? ", return=" : "return=");
        put_value(&formatter, function->returned, frame->returned, 1);
    }
}
