/* RAPL through perf events, for where powercap's files are closed but perf_event_open is not. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sensor/common/cpu_domain.h"
#include "sensor/common/energy_counter.h"
#include "sensor/common/sysfs.h"

#define PMU "bus/event_source/devices/power"
#define RANGE                                                                                      \
    (INT64_C(1) << 62) /* uses 62 of the 64 bits: at 2^-32 J a tick, a month of a large CPU */
#define MAX_CPUS 65536

static const struct domain {
    const char *event, *scope;
} domains[] = {
    {"energy-pkg", SCOPE_PACKAGE}, {"energy-cores", SCOPE_CORE},    {"energy-gpu", SCOPE_UNCORE},
    {"energy-ram", SCOPE_DRAM},    {"energy-psys", SCOPE_PLATFORM},
};

struct event {
    int fd;
    struct counter counter;
};

/* The CPU on which a package's or a die's events are opened. */
struct reader {
    int cpu, socket, die;
};

typedef VEC(struct reader) reader_vec;

static void add_reader(reader_vec *readers, int cpu)
{
    int64_t socket =
        sysfs_number(sysfs_path("devices/system/cpu/cpu%d/topology/physical_package_id", cpu));
    struct reader reader = {cpu, socket >= 0 ? (int)socket : (int)readers->count, UNDIVIDED};
    VEC_EACH (other, readers) {
        if (other->socket != reader.socket)
            continue;
        if (strstr(cpu_model().text, "AMD"))
            return; /* some kernels list each die, but the counter is the socket's */
        other->die = MAX(other->die, 0);
        reader.die = other->die + 1;
    }
    VEC_PUSH(readers, reader);
}

/* From a list such as "0,28" or "0-1". */
static reader_vec list_readers(void)
{
    reader_vec readers = {0};
    struct sysfs_line mask = sysfs_line(sysfs_path(PMU "/cpumask"));
    char *rest = NULL, *end;
    for (char *span = strtok_r(mask.text, ",", &rest); span; span = strtok_r(NULL, ",", &rest)) {
        long first = strtol(span, &end, 10), last = *end == '-' ? strtol(end + 1, NULL, 10) : first;
        for (long cpu = first; cpu >= 0 && cpu <= last && last < MAX_CPUS; cpu++)
            add_reader(&readers, (int)cpu);
    }
    return readers;
}

static void explain_failure(struct discovery *found, const struct domain *domain)
{
    if (errno != EACCES && errno != EPERM) {
        error_set(&found->error, "cannot open the perf event power/%s/: %s; try powercap",
                  domain->event, strerror(errno));
        return;
    }
    found->denied = true;
    error_set(&found->error,
              "perf_event_open refuses power/%s/; ask for `sysctl kernel.perf_event_paranoid=0` "
              "or for CAP_PERFMON (in a container, --cap-add PERFMON)",
              domain->event);
}

static void add_event(struct discovery *found, const struct domain *domain, struct reader reader)
{
    struct sysfs_line terms = sysfs_line(sysfs_path(PMU "/events/%s", domain->event));
    double joules_per_tick =
        strtod(sysfs_line(sysfs_path(PMU "/events/%s.scale", domain->event)).text, NULL);
    bool platform = text_equal(domain->scope, SCOPE_PLATFORM);
    struct sensor_info info = cpu_domain(domain->scope, platform ? UNDIVIDED : reader.socket,
                                         platform ? UNDIVIDED : reader.die);
    if (!text_starts_with(terms.text, "event=") || !(joules_per_tick > 0) ||
        discovery_has(found, info.id))
        return;
    struct perf_event_attr attributes = {
        .type = (uint32_t)sysfs_number(sysfs_path(PMU "/type")),
        .size = sizeof attributes,
        .config = strtoull(terms.text + strlen("event="), NULL, 0),
    };
    struct event event = {
        (int)syscall(SYS_perf_event_open, &attributes, -1, reader.cpu, -1, PERF_FLAG_FD_CLOEXEC),
        {joules_per_tick * 1e3, RANGE}};
    if (event.fd < 0) {
        explain_failure(found, domain);
        return;
    }
    info.counter_is_best = true;
    info.may_mirror[0] = '\0'; /* every event starts at 0, so all would look like mirrors */
    VEC_PUSH(&found->sensors, (struct sensor){.info = info,
                                              .channels = CHANNELS(ENERGY_MJ),
                                              .poll_period_ns = RAPL_POLL_NS,
                                              .state = copy_array(&event, 1, sizeof event)});
}

static void perf_discover(struct discovery *found)
{
    reader_vec readers = list_readers();
    VEC_EACH (reader, &readers)
        for (size_t i = 0; i < COUNT_OF(domains); i++)
            add_event(found, &domains[i], *reader);
    VEC_FREE(&readers);
    if (!found->sensors.count)
        error_set(&found->error,
                  "%s has no energy event: most virtual machines and Arm CPUs have none; on an "
                  "Intel or AMD host, `modprobe rapl`",
                  sysfs_path(PMU).text);
}

static void perf_read(struct sensor *sensor, channel_set wanted, const struct sample_sink *sink)
{
    (void)wanted;
    struct event *event = sensor->state;
    uint64_t ticks = 0;
    bool valid = read(event->fd, &ticks, sizeof ticks) == sizeof ticks && ticks != UINT64_MAX;
    counter_put(&event->counter, valid ? (int64_t)(ticks % RANGE) : NO_VALUE, sink);
}

static void perf_close(struct sensor *sensor)
{
    close(((struct event *)sensor->state)->fd);
}

const struct sensor_backend perf_backend = {
    .name = "perf",
    .summary = "CPU packages and DRAM (RAPL)",
    .discover = perf_discover,
    .read = perf_read,
    .close = perf_close,
};
