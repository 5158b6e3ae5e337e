#include "probe/device/annotations.h"

#include "base/hash.h"
#include "base/text.h"
#include "probe/connection.h"
#include "probe/device/handle_map.h"
#include "probe/thread_state.h"
#include "trace/annotations.h"

/* Only the innermost is kept. Those around it are loops and branches, which add no work. */
struct operation {
    unsigned stack, depth; /* of its range; a depth of 0 means that there is none */
    char title[MAX_ANNOTATION_BYTES + 1];
};

THREAD_PART(struct operation, operation_of, NULL);

static atomic_bool xla_is_running;

uint32_t annotation_number(const char *text)
{
    static struct handles numbers;
    static _Atomic uint32_t last;
    const void *key = handle_of_number(hash_bytes(text, strlen(text)));
    uint32_t number = (uint32_t)(uintptr_t)handles_get(&numbers, key);
    if (number || !connection_open())
        return number;
    number = ++last;
    connection_send(MESSAGE_ANNOTATION, &number, sizeof number, text);
    return handles_put(&numbers, key, (void *)handle_of_number(number)) ? number : 0;
}

static struct operation *current_operation(void)
{
    struct thread_state *thread =
        atomic_load_explicit(&xla_is_running, memory_order_relaxed) ? thread_state_peek() : NULL;
    return thread ? operation_of(thread) : NULL;
}

void annotations_on_push(unsigned stack, const char *name)
{
    bool is_operation = name && text_starts_with(name, ANNOTATION_XLA_OPERATION);
    if (is_operation)
        atomic_store_explicit(&xla_is_running, true, memory_order_relaxed);
    struct operation *operation = current_operation();
    if (operation && is_operation) {
        operation->stack = stack;
        operation->depth = 1;
        *(char *)mempcpy(operation->title, name, strnlen(name, MAX_ANNOTATION_BYTES)) = '\0';
    } else if (operation && operation->depth && operation->stack == stack) {
        operation->depth++;
    }
}

void annotations_on_pop(unsigned stack)
{
    struct operation *operation = current_operation();
    if (operation && operation->depth && operation->stack == stack)
        operation->depth--;
}

uint32_t annotation_of_current_operation(void)
{
    const struct operation *operation = current_operation();
    return operation && operation->depth ? annotation_number(operation->title) : 0;
}
