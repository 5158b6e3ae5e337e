#include "record/meter.h"

#include <pthread.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "record/lease.h"
#include "record/neighbours.h"
#include "sensor/discovery.h"
#include "sensor/sampler.h"

#define SENSOR_LAG_NS (30 * NS_PER_MS)

static const struct sampler_plan plan = {
    .channels = ENERGY_CHANNELS | CHANNELS(SM_MHZ) | CHANNELS(TEMP_C) | CHANNELS(THROTTLE_BITS),
    .counter_period_ns = NS_PER_S,
};

struct delivery {
    size_t sensor;
    enum channel channel;
    struct sample sample;
    pid_vec pids; /* for CHANNEL_OTHER_PROCESSES, whose value is worked out later */
};

typedef VEC(struct delivery) delivery_vec;

struct sensor_stats {
    struct lease lease; /* the sampler's, until `leased` */
    atomic_bool leased;
    bool announced;
};

struct meter {
    const char *lease_scope;
    sensor_vec sensors;
    string_vec warnings; /* of discovery, until they are written */
    struct sensor_stats *gauges;
    struct sampler *sampler; /* NULL once it has stopped */
    struct neighbours neighbours;
    pthread_mutex_t lock; /* guards the queue */
    delivery_vec queue;
};

static bool take_lease(void *context, size_t sensor)
{
    struct meter *meter = context;
    struct sensor_stats *gauge = &meter->gauges[sensor];
    gauge->leased = !meter->lease_scope || lease_take(&gauge->lease, meter->lease_scope,
                                                      meter->sensors.items[sensor].info.id);
    return gauge->leased;
}

static void deliver(struct meter *meter, struct delivery delivery)
{
    pthread_mutex_lock(&meter->lock);
    VEC_PUSH(&meter->queue, delivery);
    pthread_mutex_unlock(&meter->lock);
}

static void deliver_sample(void *meter, size_t sensor, enum channel channel, struct sample sample)
{
    deliver(meter, (struct delivery){sensor, channel, sample, {0}});
}

static void deliver_processes(void *meter, size_t sensor, const pid_vec *pids)
{
    pid_vec copy = {copy_array(pids->items, pids->count, sizeof(pid_t)), pids->count, pids->count};
    deliver(meter, (struct delivery){sensor, CHANNEL_OTHER_PROCESSES, {clock_now_ns(), 0}, copy});
}

struct meter *meter_open(const char *choice, struct error *why_none)
{
    struct meter *meter = new_array(1, sizeof *meter);
    pthread_mutex_init(&meter->lock, NULL);
    sensors_discover(choice, &meter->sensors, &meter->warnings, why_none);
    meter->gauges = new_array(meter->sensors.count, sizeof *meter->gauges);
    for (size_t i = 0; i < meter->sensors.count; i++)
        meter->gauges[i].lease.fd = -1;
    if (meter->sensors.count) {
        *why_none = (struct error){""};
        return meter;
    }
    meter_free(meter);
    return NULL;
}

bool meter_start(struct meter *meter, const char *lease_scope, const char *job_tag,
                 struct error *error)
{
    meter->lease_scope = lease_scope;
    meter->neighbours = (struct neighbours){job_tag, lease_scope != NULL};
    struct sampler_client client = {.may_sample = take_lease,
                                    .sample = deliver_sample,
                                    .processes = deliver_processes,
                                    .context = meter};
    meter->sampler = sampler_start(&meter->sensors, &plan, &client);
    return meter->sampler ||
           error_set(error,
                     "the sampler's thread could not start; raise the limit with `ulimit -u`");
}

/* In the order of discovery, which becomes that of the report. */
static void announce(struct meter *meter, struct writer *writer)
{
    for (size_t i = 0; i < meter->sensors.count; i++) {
        struct sensor_stats *gauge = &meter->gauges[i];
        if (gauge->announced || !gauge->leased)
            continue;
        gauge->announced = true;
        struct sensor_metadata sensor = {clock_now_ns(), meter->sensors.items[i].info};
        writer_add_metadata(writer, &(struct metadata){METADATA_SENSOR, .sensor = sensor});
    }
    VEC_EACH (warning, &meter->warnings)
        writer_add_metadata(writer,
                            &(struct metadata){METADATA_NOTE, .note = {clock_now_ns(), *warning}});
    string_vec_free(&meter->warnings);
}

static void write_delivery(struct meter *meter, struct delivery *delivery, struct writer *writer)
{
    const struct sensor_info *info = &meter->sensors.items[delivery->sensor].info;
    if (delivery->channel == CHANNEL_OTHER_PROCESSES)
        delivery->sample.value = (int64_t)neighbours_count(&meter->neighbours, &delivery->pids);
    writer_add_sample(writer, info->id, delivery->channel, delivery->sample);
    VEC_FREE(&delivery->pids);
}

void meter_serve(struct meter *meter, const struct hub *hub, struct writer *writer)
{
    pthread_mutex_lock(&meter->lock);
    delivery_vec deliveries = meter->queue;
    meter->queue = (delivery_vec){0};
    pthread_mutex_unlock(&meter->lock);
    announce(meter, writer);
    for (size_t i = 0; i < meter->sensors.count; i++)
        if (meter->gauges[i].leased)
            lease_tend(&meter->gauges[i].lease);

    /* A list may have been taken before one of ours ended. */
    size_t *alive = &meter->neighbours.ours_alive;
    *alive = MAX(*alive, hub->sources.count);
    VEC_EACH (source, &hub->sources)
        neighbours_add_ours(&meter->neighbours, source->pid);
    bool listed = false;
    VEC_EACH (delivery, &deliveries) {
        listed |= delivery->channel == CHANNEL_OTHER_PROCESSES;
        write_delivery(meter, delivery, writer);
    }
    if (listed)
        *alive = hub->sources.count;
    meter->neighbours.started = true;
    VEC_FREE(&deliveries);
}

void meter_finish(struct meter *meter, const struct hub *hub, struct writer *writer)
{
    clock_sleep_ns(SENSOR_LAG_NS);
    if (sampler_stop(meter->sampler))
        meter->sampler = NULL;
    meter_serve(meter, hub, writer);

    struct note_metadata note = {clock_now_ns(), NULL};
    if (meter->sampler)
        note.text = "a sensor's driver stopped answering, so the last readings are missing";
    else if (meter->neighbours.was_unsure && !meter->neighbours.numbers_agree)
        note.text =
            "cannot tell whether other processes used the GPU: the driver's process numbers "
            "match none here, as in a container";
    if (note.text)
        writer_add_metadata(writer, &(struct metadata){METADATA_NOTE, .note = note});
}

void meter_free(struct meter *meter)
{
    if (meter->sampler)
        return; /* stuck in the driver, and may yet come back */
    for (size_t i = 0; i < meter->sensors.count; i++)
        lease_release(&meter->gauges[i].lease);
    sensors_free(&meter->sensors);
    string_vec_free(&meter->warnings);
    neighbours_free(&meter->neighbours);
    free(meter->gauges);
    free(meter);
}
