/* The blade controller's counters on HPE Cray nodes. Each file reads like "724 W 7810213855886
 * us". */
#include "sensor/common/cpu_domain.h"
#include "sensor/common/file_sensor.h"

#define FOLDER "cray/pm_counters"
#define POLL_NS (20 * NS_PER_MS) /* they change at 10 Hz; polling faster timestamps each change */

static void add_domain(struct discovery *found, const char *prefix, struct sensor_info info)
{
    struct sensor sensor = {.info = info, .poll_period_ns = POLL_NS};
    int64_t cap_w = sysfs_number(sysfs_path(FOLDER "/%spower_cap", prefix));
    /* The analysis treats a GPU's limit as a bound on its readings, which this cap is not. */
    sensor.info.limit_w = sensor_is_gpu(&info) ? 0 : (double)MAX(cap_w, 0);
    file_sensor_offer(&sensor, CHANNEL_ENERGY_MJ, sysfs_path(FOLDER "/%senergy", prefix), 1e3,
                      found);
    file_sensor_offer(&sensor, CHANNEL_INSTANT_MW, sysfs_path(FOLDER "/%spower", prefix), 1e3,
                      found);
    file_sensor_finish(&sensor, found);
}

static void cray_discover(struct discovery *found)
{
    add_domain(found, "", cpu_domain(SCOPE_NODE, UNDIVIDED, UNDIVIDED));
    add_domain(found, "cpu_", cpu_domain(SCOPE_PACKAGE, UNDIVIDED, UNDIVIDED));
    add_domain(found, "memory_", cpu_domain(SCOPE_DRAM, UNDIVIDED, UNDIVIDED));
    string_vec names = sysfs_list(sysfs_path(FOLDER), "accel");
    VEC_EACH (name, &names) {
        struct sensor_info info = {.scope = SCOPE_BOARD};
        char prefix[32];
        SET_TEXT(info.id, "%.*s", (int)strcspn(*name, "_"), *name);
        SET_TEXT(prefix, "%s_", info.id);
        add_domain(found, prefix, info);
    }
    string_vec_free(&names);
    if (!found->sensors.count)
        error_set(
            &found->error,
            "%s is absent: only HPE Cray compute nodes have it; in a container there, mount it",
            sysfs_path(FOLDER).text);
}

const struct sensor_backend cray_backend = {
    .name = "cray",
    .summary = "HPE Cray nodes (pm_counters)",
    .discover = cray_discover,
    .read = file_sensor_read,
    .close = file_sensor_close,
};
