/* Intel GPUs through Level Zero Sysman, which has an energy counter but no power reading. */
#include <math.h>

#include "sensor/backends/intel/level_zero_abi.h"
#include "sensor/common/cpu_domain.h"
#include "sensor/common/energy_counter.h"
#include "sensor/common/pci_gpu.h"
#include "sensor/common/vendor_library.h"

#define LIBRARY "libze_loader.so*"
#define ENV_SYSMAN "ZES_ENABLE_SYSMAN"
#define POLL_NS (20 * NS_PER_MS)
#define MAX_HANDLES 64

typedef int (*enumerator)(void *owner, uint32_t *count, void **handles);

struct entry_points {
    int (*init)(uint32_t);
    int (*drivers)(uint32_t *, void **);
    enumerator devices;
};

static struct {
    struct entry_points sysman, core; /* older loaders have only the second */
    int (*device)(void *, struct l0_device *);
    int (*pci)(void *, struct l0_pci *);
    int (*card_domain)(void *, void **);
    enumerator domains, thermometers;
    int (*domain)(void *, struct l0_power *);
    int (*energy)(void *, struct l0_energy *);
    int (*thermometer)(void *, struct l0_temperature *);
    int (*celsius)(void *, double *);
} l0;

static const struct symbol symbols[] = {
    {"zesInit", &l0.sysman.init},
    {"zesDriverGet", &l0.sysman.drivers},
    {"zesDeviceGet", &l0.sysman.devices},
    {"zeInit", &l0.core.init},
    {"zeDriverGet", &l0.core.drivers},
    {"zeDeviceGet", &l0.core.devices},
    {"zesDeviceGetProperties", &l0.device},
    {"zesDevicePciGetProperties", &l0.pci},
    {"zesDeviceGetCardPowerDomain", &l0.card_domain},
    {"zesDeviceEnumPowerDomains", &l0.domains},
    {"zesDeviceEnumTemperatureSensors", &l0.thermometers},
    {"zesPowerGetProperties", &l0.domain},
    {"zesPowerGetEnergyCounter", &l0.energy},
    {"zesTemperatureGetProperties", &l0.thermometer},
    {"zesTemperatureGetState", &l0.celsius},
};

#define CALL(function, ...) (l0.function && l0.function(__VA_ARGS__) == L0_SUCCESS)

struct handles {
    uint32_t count;
    void *items[MAX_HANDLES];
};

struct gpu {
    struct handles domains; /* the card's one, or else one for each tile */
    void *thermometers[CHANNEL_COUNT];
    struct counter counter;
};

static struct handles enumerate(enumerator list, void *owner)
{
    struct handles handles = {0};
    uint32_t count = 0;
    if (!list || list(owner, &count, NULL) != L0_SUCCESS || !count)
        return handles;
    count = MIN(count, MAX_HANDLES);
    handles.count = list(owner, &count, handles.items) == L0_SUCCESS ? MIN(count, MAX_HANDLES) : 0;
    return handles;
}

static bool has_counter(void *domain, struct discovery *found)
{
    struct l0_energy energy;
    int status = domain && l0.energy ? l0.energy(domain, &energy) : -1;
    if (status == L0_ERROR_INSUFFICIENT_PERMISSIONS) {
        found->denied = true;
        error_set(&found->error, "Level Zero refuses an Intel GPU's energy counter; ask for "
                                 "read access to energy1_input in the card's hwmon folder");
    }
    return status == L0_SUCCESS;
}

/* Domains overlap: the card holds the package, and that holds the tiles. */
static struct handles choose_domains(void *device, struct discovery *found)
{
    struct handles all = enumerate(l0.domains, device), tiles = {0};
    void *card = NULL;
    if (CALL(card_domain, device, &card) && has_counter(card, found))
        return (struct handles){1, {card}};
    uint64_t tiles_seen = 0;
    for (uint32_t i = 0; i < all.count; i++) {
        struct l0_power domain = {{L0_TYPE_POWER}};
        if (!CALL(domain, all.items[i], &domain) || !has_counter(all.items[i], found))
            continue;
        if (!domain.on_subdevice)
            return (struct handles){1, {all.items[i]}};
        uint64_t tile = UINT64_C(1) << domain.subdevice % 64;
        if (!(tiles_seen & tile))
            tiles.items[tiles.count++] = all.items[i];
        tiles_seen |= tile;
    }
    return tiles;
}

static channel_set choose_thermometers(void *device, struct gpu *gpu)
{
    struct handles all = enumerate(l0.thermometers, device);
    channel_set channels = 0;
    for (uint32_t i = 0; i < all.count; i++) {
        struct l0_temperature thermometer = {{L0_TYPE_TEMPERATURE}};
        if (!CALL(thermometer, all.items[i], &thermometer) ||
            thermometer.location > L0_TEMPERATURE_MEMORY)
            continue;
        enum channel channel =
            thermometer.location == L0_TEMPERATURE_MEMORY ? CHANNEL_MEMORY_TEMP_C : CHANNEL_TEMP_C;
        if (!gpu->thermometers[channel] || thermometer.location == L0_TEMPERATURE_GPU)
            gpu->thermometers[channel] = all.items[i];
        channels |= CHANNEL_BIT(channel);
    }
    return channels;
}

static struct sensor_info describe(void *device, size_t number)
{
    struct sensor_info info = {.scope = SCOPE_BOARD, .counter_is_best = true};
    struct l0_pci pci = {{L0_TYPE_PCI}};
    SET_TEXT(info.id, "level-zero/%zu", number);
    if (CALL(pci, device, &pci)) {
        SET_TEXT(info.pci, "%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.device, pci.function);
        SET_TEXT(info.id, "%s", info.pci);
    }
    struct l0_device properties = {{L0_TYPE_DEVICE}, {L0_TYPE_CORE_DEVICE}};
    if (!CALL(device, device, &properties))
        return info;
    SET_TEXT(info.model, "%.95s", properties.name);
    SET_TEXT(info.driver, "%.63s", properties.driver);
    if (properties.flags & L0_FLAG_INTEGRATED)
        SET_TEXT(info.parent, "%s", cpu_domain(SCOPE_PACKAGE, 0, UNDIVIDED).id);
    return info;
}

static void add_gpu(struct discovery *found, void *device)
{
    struct gpu gpu = {choose_domains(device, found), .counter.mj_per_tick = 1e-3};
    struct sensor_info info = describe(device, found->sensors.count);
    /* If tiles are exposed as devices, they all lead to the same card. */
    if (!gpu.domains.count || discovery_has(found, info.id))
        return;
    channel_set channels = CHANNELS(ENERGY_MJ) | choose_thermometers(device, &gpu);
    VEC_PUSH(&found->sensors, (struct sensor){info, channels, channels, POLL_NS,
                                              .state = copy_array(&gpu, 1, sizeof gpu)});
}

static bool add_gpus(struct discovery *found, const struct entry_points *entry, uint32_t flags)
{
    struct handles drivers = {MAX_HANDLES};
    if (!entry->init || !entry->drivers || entry->init(flags) != L0_SUCCESS ||
        entry->drivers(&drivers.count, drivers.items) != L0_SUCCESS)
        return false;
    for (uint32_t i = 0; i < MIN(drivers.count, MAX_HANDLES); i++) {
        struct handles devices = enumerate(entry->devices, drivers.items[i]);
        for (uint32_t j = 0; j < devices.count; j++)
            add_gpu(found, devices.items[j]);
    }
    return true;
}

/* Older loaders enable Sysman through a variable, which must not reach the user's program. */
static void add_gpus_through_core(struct discovery *found)
{
    const char *setting = getenv(ENV_SYSMAN);
    char *saved = setting ? copy_string(setting) : NULL;
    setenv(ENV_SYSMAN, "1", true);
    add_gpus(found, &l0.core, L0_INIT_GPU_ONLY);
    if (saved)
        setenv(ENV_SYSMAN, saved, true);
    else
        unsetenv(ENV_SYSMAN);
    free(saved);
}

static void level_zero_discover(struct discovery *found)
{
    bool has_driver = kernel_has_module("i915") || kernel_has_module("xe");
    void *library = has_driver ? library_anywhere(LIBRARY, NULL, &found->error)
                               : library_on_path(LIBRARY, &found->error);
    if (!library) {
        error_set(&found->error, "%s",
                  has_driver ? "libze_loader.so.1 was not found; install Level Zero's loader"
                             : "neither i915 nor xe is loaded; with an Intel GPU, load its driver");
        return;
    }
    symbols_load(library, symbols, COUNT_OF(symbols));
    struct muted muted = output_mute();
    if (!add_gpus(found, &l0.sysman, 0))
        add_gpus_through_core(found);
    output_restore(muted);
    if (!found->sensors.count)
        error_set(&found->error,
                  "Level Zero shows no GPU with an energy counter; install Intel's Level Zero "
                  "driver, and check that you are in the group render");
}

static int64_t read_microjoules(const struct gpu *gpu)
{
    int64_t sum = 0;
    for (uint32_t i = 0; i < gpu->domains.count; i++) {
        struct l0_energy energy;
        if (!CALL(energy, gpu->domains.items[i], &energy) ||
            energy.microjoules >= INT64_MAX / MAX_HANDLES)
            return NO_VALUE;
        sum += (int64_t)energy.microjoules;
    }
    return sum;
}

static void level_zero_read(struct sensor *sensor, channel_set wanted,
                            const struct sample_sink *sink)
{
    struct gpu *gpu = sensor->state;
    if (wanted & CHANNELS(ENERGY_MJ))
        counter_put(&gpu->counter, read_microjoules(gpu), sink);
    for (enum channel channel = 0; channel < CHANNEL_COUNT; channel++) {
        if (!(wanted & CHANNEL_BIT(channel)) || !gpu->thermometers[channel])
            continue;
        double celsius = 0;
        bool valid = CALL(celsius, gpu->thermometers[channel], &celsius);
        sink_put(sink, channel,
                 valid && celsius > 0 && celsius < 255 ? llround(celsius) : NO_VALUE);
    }
}

const struct sensor_backend level_zero_backend = {
    .name = "level-zero",
    .summary = "Intel GPUs",
    .discover = level_zero_discover,
    .read = level_zero_read,
};
