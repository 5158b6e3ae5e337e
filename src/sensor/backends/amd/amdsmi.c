/* AMD GPUs through AMD SMI, from ROCm 6.0 on. Its structs grow from one release to the next, so
 * each call gets far more room than any of them, and only the leading members are read. */
#include "sensor/backends/amd/common.h"
#include "sensor/common/pci_gpu.h"

#define INIT_AMD_GPUS 2
#define MAX_HANDLES 128

union reply {
    uint32_t words[1024];
    uint64_t power_cap_uw;
    char market_name[64];
};

static struct {
    int (*init)(uint64_t);
    int (*sockets)(uint32_t *, void **);
    int (*processors)(void *, uint32_t *, void **);
    int (*bdf)(void *, uint64_t *);
    int (*uuid)(void *, unsigned *, char *);
    int (*asic)(void *, union reply *);
    int (*energy)(void *, uint64_t *, float *, uint64_t *);
    int (*power)(void *, union reply *);
    int (*power_cap)(void *, uint32_t, union reply *);
    int (*celsius)(void *, int, int, int64_t *);
    int (*activity)(void *, union reply *);
} smi;

static const struct symbol symbols[] = {
    {"amdsmi_init", &smi.init},
    {"amdsmi_get_socket_handles", &smi.sockets},
    {"amdsmi_get_processor_handles", &smi.processors},
    {"amdsmi_get_gpu_bdf_id", &smi.bdf},
    {"amdsmi_get_gpu_device_uuid", &smi.uuid},
    {"amdsmi_get_gpu_asic_info", &smi.asic},
    {"amdsmi_get_energy_count", &smi.energy},
    {"amdsmi_get_power_info", &smi.power},
    {"amdsmi_get_power_cap_info", &smi.power_cap},
    {"amdsmi_get_temp_metric", &smi.celsius},
    {"amdsmi_get_gpu_activity", &smi.activity},
};

#define CALL(function, ...) (smi.function && smi.function(__VA_ARGS__) == AMD_SUCCESS)

/* In early releases the struct starts with the current and the average watts. Later releases put a
 * 64-bit copy of one of the two in front. */
static int64_t read_power_mw(void *handle, bool average)
{
    union reply reply = {{0}};
    if (!CALL(power, handle, &reply))
        return NO_VALUE;
    const uint32_t *words = reply.words;
    bool has_copy = words[1] == 0 && (words[0] == words[2] || words[0] == words[3]);
    return amd_scaled_value(words[(has_copy ? 2 : 0) + average], 1e3);
}

static int64_t read_celsius(void *handle, int location)
{
    int64_t value = 0;
    return CALL(celsius, handle, location, AMD_TEMP_CURRENT, &value)
               ? amd_scaled_value((uint64_t)value, 1)
               : NO_VALUE;
}

static int64_t read_channel(struct amd_gpu *gpu, enum channel channel)
{
    union reply reply = {{0}};
    uint64_t ticks = 0, stamp;
    float tick_uj = 0;
    int64_t celsius;
    switch (channel) {
    case CHANNEL_ENERGY_MJ:
        return CALL(energy, gpu->handle, &ticks, &tick_uj, &stamp) ? amd_ticks(gpu, ticks, tick_uj)
                                                                   : NO_VALUE;
    case CHANNEL_INSTANT_MW:
    case CHANNEL_AVERAGE_MW:
        return read_power_mw(gpu->handle, channel == CHANNEL_AVERAGE_MW);
    case CHANNEL_LIMIT_MW:
        return CALL(power_cap, gpu->handle, 0, &reply) ? amd_scaled_value(reply.power_cap_uw, 1e-3)
                                                       : NO_VALUE;
    case CHANNEL_TEMP_C:
        celsius = read_celsius(gpu->handle, AMD_TEMP_EDGE);
        return celsius != NO_VALUE ? celsius : read_celsius(gpu->handle, AMD_TEMP_JUNCTION);
    case CHANNEL_MEMORY_TEMP_C:
        return read_celsius(gpu->handle, AMD_TEMP_MEMORY);
    default:
        return CALL(activity, gpu->handle, &reply) && reply.words[0] <= 100 ? reply.words[0]
                                                                            : NO_VALUE;
    }
}

static struct sensor_info describe(void *handle, size_t number)
{
    uint64_t bdf = 0;
    struct sensor_info info = {.scope = SCOPE_BOARD};
    if (CALL(bdf, handle, &bdf))
        info = gpu_at_bdf(bdf);
    else
        SET_TEXT(info.id, "amdsmi/%zu", number);
    char uuid[64] = "";
    unsigned length = sizeof uuid - 1;
    if (CALL(uuid, handle, &length, uuid) && uuid[0])
        SET_TEXT(info.id, "%s", uuid);
    union reply reply = {{0}};
    if (CALL(asic, handle, &reply))
        SET_TEXT(info.model, "%.*s", (int)sizeof reply.market_name, reply.market_name);
    return info;
}

static void add_socket(struct discovery *found, void *socket)
{
    void *handles[MAX_HANDLES];
    uint32_t count = MAX_HANDLES;
    if (!CALL(processors, socket, &count, handles))
        return;
    for (uint32_t i = 0; i < MIN(count, MAX_HANDLES); i++) {
        struct sensor_info info = describe(handles[i], found->sensors.count);
        /* Boards without a serial number share a UUID. */
        if (discovery_has(found, info.id) && info.pci[0])
            SET_TEXT(info.id, "%s", info.pci);
        amd_add_gpu(found, (struct amd_gpu){.handle = handles[i], .read = read_channel}, info);
    }
}

static void amdsmi_discover(struct discovery *found)
{
    void *library = amd_open_library("libamd_smi.so*", found);
    if (!library)
        return;
    symbols_load(library, symbols, COUNT_OF(symbols));
    struct muted muted = output_mute();
    int status = smi.init ? smi.init(INIT_AMD_GPUS) : -1;
    void *sockets[MAX_HANDLES];
    uint32_t count = MAX_HANDLES;
    if (status != AMD_SUCCESS || !CALL(sockets, &count, sockets))
        count = 0;
    for (uint32_t i = 0; i < MIN(count, MAX_HANDLES); i++)
        add_socket(found, sockets[i]);
    output_restore(muted);
    amd_explain_absence(found, "AMD SMI", status);
}

const struct sensor_backend amdsmi_backend = {
    .name = "amdsmi",
    .summary = "AMD GPUs",
    .discover = amdsmi_discover,
    .read = amd_read,
};
