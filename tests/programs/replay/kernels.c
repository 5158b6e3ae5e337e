#include "programs/replay/kernels.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "programs/check.h"

#define MAX_LAUNCHES 64
#define BUFFER_BYTES 7168 /* so that a flag behind a buffer shares a page with its end */
#define LARGE_BYTES (2 << 20)
#define SWEEP_STRIDE_BYTES (64 << 10)

enum state_place {
    NOWHERE,
    IN_DEVICE_VARIABLE,
    IN_MANAGED_VARIABLE,
    IN_OWN_BUFFER,
    BEHIND_OUTPUT,
    IN_LARGE_BUFFER,
    IN_PINNED_MEMORY,
};

struct behaviour {
    const char *name;
    struct fake_run (*run)(void **parameters, unsigned blocks);
    enum state_place place;
    bool shows_state; /* in an argument */
};

static struct launch launches[MAX_LAUNCHES];
static uint32_t launch_count;
static CUmodule module;

/* By the index in a launch's settings. Those of the references are in the second half. */
static uint32_t *states[2 * MAX_LAUNCHES];
/* The host hands out one for each launch, in ordinary host memory, which no tool can restore. */
static bool tickets[2 * MAX_LAUNCHES];

static uint32_t index_of(void **parameters)
{
    return ((const struct launch_settings *)parameters[3])->index;
}

static uint32_t *state_of(void **parameters)
{
    return states[index_of(parameters)];
}

static bool take_ticket(void **parameters)
{
    bool had_one = tickets[index_of(parameters)];
    tickets[index_of(parameters)] = false;
    return had_one;
}

static struct fake_run compute(void **parameters, uint32_t old_weight, uint32_t addend)
{
    uint32_t *output = fake_pointer(*(CUdeviceptr *)parameters[0]);
    const uint32_t *input = fake_pointer(*(CUdeviceptr *)parameters[1]);
    struct launch_settings settings = *(const struct launch_settings *)parameters[3];
    /* The last word is left for a flag. */
    for (uint32_t i = 0; i < BUFFER_BYTES / sizeof *output - 1; i++)
        output[i] =
            old_weight * output[i] + 3 * input[i] + (input[i] >> 7) + i + addend + settings.value;
    return (struct fake_run){settings.duration_us * INT64_C(1000), settings.watts};
}

static struct fake_run overwrite(void **parameters, unsigned blocks)
{
    return compute(parameters, 0, 0);
}

static struct fake_run update_in_place(void **parameters, unsigned blocks)
{
    return compute(parameters, 5, 1);
}

static struct fake_run count(void **parameters, unsigned blocks)
{
    return compute(parameters, 0, ++*state_of(parameters));
}

static struct fake_run count_far(void **parameters, unsigned blocks)
{
    return compute(parameters, 0, ++state_of(parameters)[LARGE_BYTES / 2 / sizeof(uint32_t)]);
}

static struct fake_run count_everywhere(void **parameters, unsigned blocks)
{
    for (size_t at = 0; at < LARGE_BYTES; at += SWEEP_STRIDE_BYTES)
        state_of(parameters)[at / sizeof(uint32_t)]++;
    return overwrite(parameters, blocks);
}

/* Like a pass of a radix sort, it waits for ever unless its flag has been cleared. */
static struct fake_run pass(void **parameters, unsigned blocks)
{
    if ((*state_of(parameters))++)
        return (struct fake_run){.end = FAKE_HANGS};
    return overwrite(parameters, blocks);
}

/* Its state differs at every launch, even from the same memory. */
static struct fake_run scribble(void **parameters, unsigned blocks)
{
    static _Atomic uint32_t launched;
    *state_of(parameters) = ++launched;
    return update_in_place(parameters, blocks);
}

static struct fake_run hang_without_ticket(void **parameters, unsigned blocks)
{
    return take_ticket(parameters) ? overwrite(parameters, blocks)
                                   : (struct fake_run){.end = FAKE_HANGS};
}

static struct fake_run fault_without_ticket(void **parameters, unsigned blocks)
{
    return take_ticket(parameters) ? overwrite(parameters, blocks)
                                   : (struct fake_run){.end = FAKE_FAULTS};
}

static struct fake_run stray_without_ticket(void **parameters, unsigned blocks)
{
    return take_ticket(parameters) ? overwrite(parameters, blocks)
                                   : count_everywhere(parameters, blocks);
}

static const struct behaviour behaviours[] = {
    {"overwrite", overwrite},
    {"in-place", update_in_place},
    {"variable", count, IN_DEVICE_VARIABLE},
    {"managed", count, IN_MANAGED_VARIABLE},
    {"far", count_far, IN_LARGE_BUFFER},
    {"sweep", count_everywhere, IN_LARGE_BUFFER, true},
    {"pass", pass, IN_OWN_BUFFER, true},
    {"packed-pass", pass, BEHIND_OUTPUT, true},
    {"random", scribble, IN_OWN_BUFFER, true},
    {"host", count, IN_PINNED_MEMORY, true},
    {"hidden-host", count, IN_PINNED_MEMORY},
    {"hang", hang_without_ticket},
    {"fault", fault_without_ticket},
    {"stray", stray_without_ticket, IN_LARGE_BUFFER},
};

struct launch *launch_parse(char *text)
{
    CHECK(launch_count == MAX_LAUNCHES);
    struct launch *launch = &launches[launch_count];
    launch->name = strsep(&text, ",");
    const char *behaviour = strsep(&text, ",");
    for (size_t i = 0; behaviour && i < COUNT_OF(behaviours); i++)
        if (text_equal(behaviour, behaviours[i].name))
            launch->behaviour = &behaviours[i];
    CHECK(!launch->behaviour || !text);
    struct launch_settings *settings = &launch->device.settings;
    settings->duration_us = (int32_t)strtol(text, &text, 10);
    settings->watts = *text ? (int32_t)strtol(text + 1, NULL, 10) : 0;
    settings->index = launch_count++;
    return launch;
}

static size_t state_bytes(const struct launch *launch)
{
    return launch->behaviour->place == IN_LARGE_BUFFER ? LARGE_BYTES : sizeof(uint32_t);
}

static CUdeviceptr allocate_zeros(size_t bytes)
{
    CUdeviceptr address;
    CHECK(cuMemAlloc(&address, bytes));
    CHECK(cuMemsetD8(address, 0, bytes));
    return address;
}

static uint32_t *variable_named(const char *name)
{
    CUdeviceptr address;
    CHECK(cuModuleGetGlobal(&address, &(size_t){0}, module, name));
    return fake_pointer(address);
}

static void *allocate_state(const struct launch *launch)
{
    void *pinned;
    switch (launch->behaviour->place) {
    case IN_DEVICE_VARIABLE:
        return variable_named("device") + launch->device.settings.index;
    case IN_MANAGED_VARIABLE:
        return variable_named("managed") + launch->device.settings.index;
    case IN_OWN_BUFFER:
    case IN_LARGE_BUFFER:
        return fake_pointer(allocate_zeros(state_bytes(launch)));
    case BEHIND_OUTPUT:
        return fake_pointer(launch->device.output + BUFFER_BYTES - sizeof(uint32_t));
    case IN_PINNED_MEMORY:
        CHECK(cuMemAllocHost(&pinned, state_bytes(launch)));
        return memset(pinned, 0, state_bytes(launch));
    default:
        return calloc(1, state_bytes(launch));
    }
}

static void point_to_members(struct operands *operands)
{
    void *members[] = {&operands->output, &operands->input, &operands->state_argument,
                       &operands->settings};
    memcpy(operands->parameters, members, sizeof members);
}

static void allocate(struct launch *launch)
{
    struct operands *device = &launch->device, *reference = &launch->reference;
    uint32_t index = device->settings.index;
    device->output = allocate_zeros(BUFFER_BYTES);
    states[index] = allocate_state(launch);
    device->state_argument = launch->behaviour->shows_state ? (uintptr_t)states[index] : 0;
    *reference = (struct operands){(uintptr_t)calloc(1, BUFFER_BYTES),
                                   .settings.index = MAX_LAUNCHES + index};
    states[MAX_LAUNCHES + index] = calloc(1, state_bytes(launch));
    point_to_members(device);
    point_to_members(reference);
}

void launches_load(void)
{
    static struct fake_kernel kernels[MAX_LAUNCHES + 1];
    static const struct fake_module image = {FAKE_MODULE_MAGIC, kernels,
                                             MAX_LAUNCHES * sizeof(uint32_t)};
    for (size_t i = 0; i < launch_count; i++)
        kernels[i] = (struct fake_kernel){launches[i].name,
                                          launches[i].behaviour->run,
                                          {8, 8, 8, sizeof(struct launch_settings)}};
    CHECK(cuModuleLoadData(&module, &image));
    for (size_t i = 0; i < launch_count; i++)
        allocate(&launches[i]);
}

void launch_read_from(struct launch *launch, const struct launch *source)
{
    launch->device.input = source->device.output;
    launch->reference.input = source->reference.output;
}

void launch_set_value(struct launch *launch, uint32_t value)
{
    launch->device.settings.value = launch->reference.settings.value = value;
}

CUDA_KERNEL_NODE_PARAMS launch_params(struct launch *launch)
{
    CUfunction function;
    CHECK(cuModuleGetFunction(&function, module, launch->name));
    return (CUDA_KERNEL_NODE_PARAMS){function, 264, 1, 1, 128, 1, 1, 0, launch->device.parameters};
}

CUdeviceptr launch_flag(const struct launch *launch)
{
    return launch->behaviour->run == pass ? launch->device.state_argument : 0;
}

void launch_expect(struct launch *launch)
{
    if (launch_flag(launch))
        *state_of(launch->reference.parameters) = 0;
    tickets[launch->device.settings.index] = tickets[launch->reference.settings.index] = true;
    launch->behaviour->run(launch->reference.parameters, 0);
}

static bool is_correct(struct launch *launch)
{
    return memcmp(fake_pointer(launch->device.output), fake_pointer(launch->reference.output),
                  BUFFER_BYTES - sizeof(uint32_t)) == 0 &&
           (launch->behaviour->run == scribble ||
            memcmp(state_of(launch->device.parameters), state_of(launch->reference.parameters),
                   state_bytes(launch)) == 0);
}

bool launches_are_correct(void)
{
    bool all_correct = true;
    for (struct launch *launch = launches; launch < launches + launch_count; launch++)
        if (!is_correct(launch)) {
            fprintf(stderr, "the results of %s are wrong\n", launch->name);
            all_correct = false;
        }
    return all_correct;
}
