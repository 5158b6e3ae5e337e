/* AMD GPUs through ROCm SMI, which AMD SMI is replacing. */
#include "sensor/backends/amd/common.h"
#include "sensor/common/pci_gpu.h"

static struct {
    int (*init)(uint64_t);
    int (*count)(uint32_t *);
    int (*bdf)(uint32_t, uint64_t *);
    int (*name)(uint32_t, char *, size_t);
    int (*energy)(uint32_t, uint64_t *, float *, uint64_t *);
    int (*current_uw)(uint32_t, uint64_t *);
    int (*average_uw)(uint32_t, uint32_t, uint64_t *);
    int (*limit_uw)(uint32_t, uint32_t, uint64_t *);
    int (*millidegrees)(uint32_t, uint32_t, int, int64_t *);
    int (*busy_percent)(uint32_t, uint32_t *);
} rsmi;

static const struct symbol symbols[] = {
    {"rsmi_init", &rsmi.init},
    {"rsmi_num_monitor_devices", &rsmi.count},
    {"rsmi_dev_pci_id_get", &rsmi.bdf},
    {"rsmi_dev_name_get", &rsmi.name},
    {"rsmi_dev_energy_count_get", &rsmi.energy},
    {"rsmi_dev_current_socket_power_get", &rsmi.current_uw},
    {"rsmi_dev_power_ave_get", &rsmi.average_uw},
    {"rsmi_dev_power_cap_get", &rsmi.limit_uw},
    {"rsmi_dev_temp_metric_get", &rsmi.millidegrees},
    {"rsmi_dev_busy_percent_get", &rsmi.busy_percent},
};

#define CALL(function, ...) (rsmi.function && rsmi.function(__VA_ARGS__) == AMD_SUCCESS)

static int64_t read_celsius(uint32_t index, uint32_t location)
{
    int64_t value = 0;
    return CALL(millidegrees, index, location, AMD_TEMP_CURRENT, &value)
               ? amd_scaled_value((uint64_t)(value / 1000), 1)
               : NO_VALUE;
}

static int64_t read_channel(struct amd_gpu *gpu, enum channel channel)
{
    uint64_t raw = 0, stamp;
    uint32_t index = gpu->index, percent = 0;
    float tick_uj = 0;
    int64_t celsius;
    switch (channel) {
    case CHANNEL_ENERGY_MJ:
        return CALL(energy, index, &raw, &tick_uj, &stamp) ? amd_ticks(gpu, raw, tick_uj)
                                                           : NO_VALUE;
    case CHANNEL_INSTANT_MW:
        return CALL(current_uw, index, &raw) ? amd_scaled_value(raw, 1e-3) : NO_VALUE;
    case CHANNEL_AVERAGE_MW:
        return CALL(average_uw, index, 0, &raw) ? amd_scaled_value(raw, 1e-3) : NO_VALUE;
    case CHANNEL_LIMIT_MW:
        return CALL(limit_uw, index, 0, &raw) ? amd_scaled_value(raw, 1e-3) : NO_VALUE;
    case CHANNEL_TEMP_C:
        celsius = read_celsius(index, AMD_TEMP_EDGE);
        return celsius != NO_VALUE ? celsius : read_celsius(index, AMD_TEMP_JUNCTION);
    case CHANNEL_MEMORY_TEMP_C:
        return read_celsius(index, AMD_TEMP_MEMORY);
    default:
        return CALL(busy_percent, index, &percent) && percent <= 100 ? percent : NO_VALUE;
    }
}

static struct sensor_info describe(uint32_t index)
{
    uint64_t bdf = 0;
    struct sensor_info info = {.scope = SCOPE_BOARD};
    if (CALL(bdf, index, &bdf))
        info = gpu_at_bdf(bdf);
    else
        SET_TEXT(info.id, "rocm-smi/%u", index);
    if (!CALL(name, index, info.model, sizeof info.model - 1))
        info.model[0] = '\0';
    return info;
}

static void rocm_smi_discover(struct discovery *found)
{
    void *library = amd_open_library("librocm_smi64.so*", found);
    if (!library)
        return;
    symbols_load(library, symbols, COUNT_OF(symbols));
    struct muted muted = output_mute();
    int status = rsmi.init ? rsmi.init(0) : -1;
    uint32_t count = 0;
    if (status != AMD_SUCCESS || !CALL(count, &count))
        count = 0;
    for (uint32_t index = 0; index < count; index++)
        amd_add_gpu(found, (struct amd_gpu){.index = index, .read = read_channel}, describe(index));
    output_restore(muted);
    amd_explain_absence(found, "ROCm SMI", status);
}

const struct sensor_backend rocm_smi_backend = {
    .name = "rocm-smi",
    .summary = "AMD GPUs",
    .discover = rocm_smi_discover,
    .read = amd_read,
};
