#include "bench/select_devices.h"

#include <strings.h>

#include "bench/cuda/driver.h"
#include "bench/stats/time_series.h"
#include "sensor/discovery.h"

#define ENV_VISIBLE "CUDA_VISIBLE_DEVICES"
#define QUIET_PERCENT 5
#define COUNTER_WATCH_NS (1200 * NS_PER_MS)
#define COUNTER_POLL_NS (2 * NS_PER_MS)

static void discover(struct target *target, const char *kind, struct error *why_none)
{
    string_vec warnings = {0};
    sensors_discover(kind, &target->sensors, &warnings, why_none);
    string_vec_free(&warnings);
}

static bool is_named(const struct sensor_info *info, const char *choice)
{
    return text_equal(info->label, choice) || strcasecmp(info->pci, choice) == 0 ||
           (text_starts_with(info->label, "gpu") &&
            text_equal(info->label + strlen("gpu"), choice)) ||
           (text_starts_with(choice, "GPU-") && text_starts_with(info->id, choice));
}

/* A MIG slice has a UUID of its own, but its board's address. */
static struct sensor *sensor_at(const struct target *target, const struct gpu_address *address)
{
    struct sensor *found = NULL;
    VEC_EACH (sensor, &target->sensors)
        if (sensor_is_gpu(&sensor->info) &&
            (text_equal(sensor->info.id, address->uuid) ||
             (!found && strcasecmp(sensor->info.pci, address->pci) == 0)))
            found = sensor;
    return found;
}

static void restrict_visible_devices(size_t ordinal)
{
    const char *entry = getenv(ENV_VISIBLE);
    for (size_t i = 0; entry && i < ordinal; i++)
        entry = strchr(entry, ',') ? strchr(entry, ',') + 1 : NULL;
    char *only =
        entry ? new_string("%.*s", (int)strcspn(entry, ","), entry) : new_string("%zu", ordinal);
    setenv(ENV_VISIBLE, only, true);
    free(only);
}

/* Returns whether the sensor was added to the chosen ones. */
static bool choose_if_named(struct target *target, struct sensor *sensor, const char *choice)
{
    VEC_EACH (chosen, &target->chosen)
        if (choice || *chosen == sensor)
            return false;
    if (choice && !is_named(&sensor->info, choice))
        return false;
    VEC_PUSH(&target->chosen, sensor);
    return true;
}

bool target_find_gpus(struct target *target, const char *choice, struct error *error)
{
    struct gpu_address addresses[MAX_GPUS];
    size_t visible = driver_list(addresses, &target->without_cuda);
    struct error why_none = {""};
    discover(target, "gpu", &why_none);
    for (size_t ordinal = 0; ordinal < visible; ordinal++) {
        struct sensor *sensor = sensor_at(target, &addresses[ordinal]);
        if (sensor && choose_if_named(target, sensor, choice) && choice)
            restrict_visible_devices(ordinal);
        if (!sensor && ordinal == 0 && !choice)
            return error_set(error, "no sensor measures the GPU at %s; see `ergtrace doctor`",
                             addresses[0].pci);
    }
    VEC_EACH (sensor, &target->sensors)
        if (!visible && sensor_is_gpu(&sensor->info))
            choose_if_named(target, sensor, choice);
    if (target->chosen.count)
        return true;
    if (!target->sensors.count || !choice)
        return error_set(error, "this needs a GPU whose power can be read, and none was found; see "
                                "`ergtrace doctor`");
    return error_set(error, "no GPU '%s' is visible here; `ergtrace doctor` lists them%s", choice,
                     getenv(ENV_VISIBLE) ? ", and " ENV_VISIBLE " may hide some" : "");
}

void target_find_cpus(struct target *target)
{
    discover(target, "cpu", &(struct error){""});
    VEC_EACH (sensor, &target->sensors)
        if (sensor_has_scope(&sensor->info, SCOPE_PACKAGE) && !*sensor->info.may_mirror)
            VEC_PUSH(&target->chosen, sensor);
}

void target_free(struct target *target)
{
    sensors_free(&target->sensors);
    VEC_FREE(&target->chosen);
}

static void store_sample(void *kept, enum channel channel, struct sample sample)
{
    (void)channel;
    *(struct sample *)kept = sample;
}

struct sample sensor_read_one(struct sensor *sensor, enum channel channel)
{
    struct sample sample = {0, NO_VALUE};
    if (sensor->channels & CHANNEL_BIT(channel))
        sensor->backend->read(sensor, CHANNEL_BIT(channel),
                              &(struct sample_sink){store_sample, &sample});
    return sample;
}

char *sensor_disturbance(struct sensor *sensor)
{
    pid_vec pids = {0};
    char *text = NULL;
    int64_t busy_percent = sensor_read_one(sensor, CHANNEL_BUSY_PERCENT).value;
    if (sensor->backend->list_processes && sensor->backend->list_processes(sensor, &pids) &&
        pids.count)
        text = new_string("process %d%s using it", pids.items[0],
                          pids.count > 1 ? " and others are" : " is");
    else if (sensor->info.partitioned)
        text = copy_string("its readings take in its other MIG slices");
    else if (busy_percent > QUIET_PERCENT)
        text = new_string("it was %d%% busy at the start", (int)busy_percent);
    VEC_FREE(&pids);
    return text;
}

double sensor_counter_period_s(struct sensor *sensor)
{
    reading_vec readings = {0};
    for (int64_t until_ns = clock_now_ns() + COUNTER_WATCH_NS; clock_now_ns() < until_ns;) {
        struct sample sample = sensor_read_one(sensor, CHANNEL_ENERGY_MJ);
        if (sample.value != NO_VALUE)
            VEC_PUSH(&readings, (struct reading){sample.t_ns, (double)sample.value});
        clock_sleep_ns(COUNTER_POLL_NS);
    }
    double period_s = series_period_s(&readings, (struct span){TIME_MIN_NS, TIME_MAX_NS});
    VEC_FREE(&readings);
    return period_s;
}
