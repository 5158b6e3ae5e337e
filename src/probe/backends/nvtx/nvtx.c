/* NVTX's ranges as regions. Each library that uses NVTX has its own copy of it, which loads the
 * probe because NVTX_INJECTION64_PATH asks, and offers a table of functions to fill in. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/os/debug_log.h"
#include "base/text.h"
#include "probe/backend.h"
#include "probe/backends/nvtx/xla_strings.h"
#include "probe/device/annotations.h"
#include "probe/regions.h"
#include "probe/support/environment.h"
#include "probe/support/utf8.h"
#include "probe/torch_marks.h"

/* A domain's handle points into `names`. Once that is full, further domains share the last
 * entry. */
static struct {
    pthread_mutex_t lock;
    char names[REGION_STACK_COUNT - STACK_NVTX - 1][64];
    size_t count;
} domains = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct utf8_text {
    char text[1024];
};

static const char *to_utf8(const wchar_t *wide, struct utf8_text *buffer)
{
    char *out = buffer->text;
    for (; wide && *wide && out + UTF8_MAX_BYTES < buffer->text + sizeof buffer->text; wide++)
        out = utf8_put(out, (uint32_t)*wide);
    *out = '\0';
    return buffer->text;
}

static const char *message_of(const nvtxEventAttributes_t *event, struct utf8_text *buffer)
{
    switch (event ? event->messageType : NVTX_MESSAGE_UNKNOWN) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return event->message.ascii;
    case NVTX_MESSAGE_TYPE_UNICODE:
        return to_utf8(event->message.unicode, buffer);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return (const char *)event->message.registered;
    default:
        return NULL;
    }
}

/* PyTorch numbers each call of an operator, which would make each a region of its own. */
static size_t length_of(const char *name)
{
    if (!name)
        return 0;
    const char *end = strchrnul(name, ',');
    while (*end && !text_starts_with(end, ", seq = ") && !text_starts_with(end, ", op_id = ") &&
           !text_starts_with(end, ", sizes = "))
        end = strchrnul(end + 1, ',');
    return MIN((size_t)(end - name), MAX_REGION_NAME);
}

static unsigned stack_of(nvtxDomainHandle_t domain)
{
    uintptr_t index = ((uintptr_t)domain - (uintptr_t)domains.names) / sizeof *domains.names;
    return STACK_NVTX + (index < COUNT_OF(domains.names) ? 1 + (unsigned)index : 0);
}

static int push_on(unsigned stack, const char *name)
{
    size_t length = length_of(name);
    struct thread_state *thread = region_push(stack, REGION_PUSHED, 0, name, length);
    if (thread && length && name[length])
        torch_mark_operator(thread, name, length);
    annotations_on_push(stack, name);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int domain_push(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    struct utf8_text buffer;
    return push_on(stack_of(domain), message_of(event, &buffer));
}

static int domain_pop(nvtxDomainHandle_t domain)
{
    region_pop(stack_of(domain));
    annotations_on_pop(stack_of(domain));
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int push_event(const nvtxEventAttributes_t *event)
{
    return domain_push(NULL, event);
}

static int push_text(const char *name)
{
    return push_on(STACK_NVTX, name);
}

static int push_wide(const wchar_t *name)
{
    struct utf8_text buffer;
    return push_text(to_utf8(name, &buffer));
}

static int pop(void)
{
    return domain_pop(NULL);
}

static nvtxRangeId_t start_text(const char *name)
{
    return region_start(name, length_of(name));
}

static nvtxRangeId_t start_wide(const wchar_t *name)
{
    struct utf8_text buffer;
    return start_text(to_utf8(name, &buffer));
}

static nvtxRangeId_t start_event(const nvtxEventAttributes_t *event)
{
    struct utf8_text buffer;
    return start_text(message_of(event, &buffer));
}

static nvtxRangeId_t domain_start(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    (void)domain;
    return start_event(event);
}

static void domain_stop(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    region_stop(id);
}

/* A handle is a copy of the string. NVTX has no call that frees it. */
static nvtxStringHandle_t register_text(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return (nvtxStringHandle_t)xla_strings_register(text ? text : "");
}

static nvtxStringHandle_t register_wide(nvtxDomainHandle_t domain, const wchar_t *text)
{
    struct utf8_text buffer;
    return register_text(domain, to_utf8(text, &buffer));
}

static nvtxDomainHandle_t create_domain(const char *name)
{
    const size_t compared = sizeof *domains.names - 1;
    name = name ? name : "";
    pthread_mutex_lock(&domains.lock);
    size_t index = 0;
    while (index < domains.count && strncmp(domains.names[index], name, compared) != 0)
        index++;
    if (index == domains.count && index < COUNT_OF(domains.names))
        memcpy(domains.names[domains.count++], name, strnlen(name, compared));
    pthread_mutex_unlock(&domains.lock);
    return (nvtxDomainHandle_t)domains.names[MIN(index, COUNT_OF(domains.names) - 1)];
}

static nvtxDomainHandle_t create_wide_domain(const wchar_t *name)
{
    struct utf8_text buffer;
    return create_domain(to_utf8(name, &buffer));
}

#define HOOK(module, id, function)                                                                 \
    {                                                                                              \
        NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##id, (NvtxFunctionPointer)(function)        \
    }

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} hooks[] = {
    HOOK(CORE, RangePushEx, push_event),
    HOOK(CORE, RangePushA, push_text),
    HOOK(CORE, RangePushW, push_wide),
    HOOK(CORE, RangePop, pop),
    HOOK(CORE, RangeStartEx, start_event),
    HOOK(CORE, RangeStartA, start_text),
    HOOK(CORE, RangeStartW, start_wide),
    HOOK(CORE, RangeEnd, region_stop),
    HOOK(CORE2, DomainRangePushEx, domain_push),
    HOOK(CORE2, DomainRangePop, domain_pop),
    HOOK(CORE2, DomainRangeStartEx, domain_start),
    HOOK(CORE2, DomainRangeEnd, domain_stop),
    HOOK(CORE2, DomainRegisterStringA, register_text),
    HOOK(CORE2, DomainRegisterStringW, register_wide),
    HOOK(CORE2, DomainCreateA, create_domain),
    HOOK(CORE2, DomainCreateW, create_wide_domain),
};

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table)
{
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    for (size_t i = 0; callbacks && i < COUNT_OF(hooks); i++) {
        NvtxFunctionTable table;
        unsigned size;
        if (callbacks->GetModuleFunctionTable(hooks[i].module, &table, &size) &&
            hooks[i].id < size && table[hooks[i].id])
            *table[hooks[i].id] = hooks[i].function;
    }
    DEBUG_LOG("nvtx", "%s", callbacks ? "attached" : "not attached: NVTX gave no callback table");
    return callbacks != NULL;
}

PROBE_BACKEND("nvtx");
