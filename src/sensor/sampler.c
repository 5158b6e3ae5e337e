/* A task reads some channels of one sensor on a grid of absolute deadlines, so lateness does not
 * add up. Tasks run in lanes, each a thread, so that a slow call never holds up a fast one.
 * A driver may serialise its calls all the same, so the slow ones begin just after a poll. */
#include "sensor/sampler.h"

#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/os/thread.h"
#include "sensor/registry.h"

#define SLOW_PERIOD_NS (500 * NS_PER_MS) /* NVML's buffer holds 2.4 s */
#define OCCASIONAL_PERIOD_NS (100 * NS_PER_MS)
/* NVML's counter changes this often. Read always at one phase of that, it is always equally stale.
 */
#define COUNTER_UPDATE_NS (100 * NS_PER_MS)
#define REPEAT_PERIOD_NS NS_PER_S /* an unchanged value is repeated, to tell it from a gap */
#define PLATEAU_NS (250 * NS_PER_MS)
#define PATIENCE_NS (3 * NS_PER_S)

/* A lane of slow sensors rests this many times as long as it computed, up to a second. */
#define REST_FACTOR 100

enum {
    LANE_POLLS,
    LANE_SLOW_CALLS,   /* of sensors that are otherwise fast */
    LANE_SLOW_SENSORS, /* and on: one for each back end that has nothing but slow calls */
};

/* What is known of one channel; only its task's lane touches it. */
struct track {
    struct sample kept;
    int64_t first_ns, seen_ns;
    bool broken;
};

struct tap {
    struct sampler *sampler;
    size_t index;
    atomic_bool leased;
    int64_t asked_ns; /* for the lease, under the sampler's lock */
    _Atomic int64_t failures, failures_told_ns;
    struct track tracks[CHANNEL_COUNT];
};

struct task {
    struct tap *tap;
    channel_set channels; /* or OTHER_PROCESSES, for the list */
    int64_t period_ns, offset_ns, deadline_ns;
};

struct lane {
    struct sampler *sampler;
    VEC(struct task) tasks;
    pthread_t thread;
    bool exists;
    atomic_bool started, stopped;
};

struct sampler {
    sensor_vec *sensors;
    struct sampler_plan plan;
    struct sampler_client client;
    struct tap *taps;
    VEC(struct lane) lanes;
    _Atomic int64_t origin_ns; /* of the grid; 0 until the polls begin */
    atomic_bool stopping;
    pthread_mutex_t lock;
    pthread_cond_t news; /* of `origin_ns` or `stopping` */
};

static void take_failure(struct tap *tap, enum channel channel)
{
    const struct sampler_client *client = &tap->sampler->client;
    struct track *track = &tap->tracks[channel];
    if (!track->kept.t_ns)
        return; /* it never worked */
    tap->failures++;
    if (!track->broken && client->gap)
        client->gap(client->context, tap->index, channel);
    track->broken = true;
}

static void take_sample(void *context, enum channel channel, struct sample sample)
{
    struct tap *tap = context;
    const struct sampler_client *client = &tap->sampler->client;
    struct track *track = &tap->tracks[channel], was = *track;
    if (sample.value == NO_VALUE) {
        take_failure(tap, channel);
        return;
    }
    track->seen_ns = sample.t_ns;
    bool polled = channel != CHANNEL_BUFFERED_MW && was.kept.t_ns && !was.broken;
    /* The first repeats come sooner, since it takes two readings to make any energy. */
    int64_t repeat_ns = CLAMP(was.kept.t_ns - was.first_ns, OCCASIONAL_PERIOD_NS, REPEAT_PERIOD_NS);
    if (polled && sample.value == was.kept.value && sample.t_ns - was.kept.t_ns < repeat_ns &&
        !tap->sampler->stopping)
        return;
    /* Power is joined by straight lines, so a step after a plateau needs its corner. */
    if (polled && channel < CHANNEL_ENERGY_MJ && sample.value != was.kept.value &&
        was.seen_ns - was.kept.t_ns > PLATEAU_NS)
        client->sample(client->context, tap->index, channel,
                       (struct sample){was.seen_ns, was.kept.value});
    *track = (struct track){sample, was.first_ns ? was.first_ns : sample.t_ns, sample.t_ns, false};
    client->sample(client->context, tap->index, channel, sample);
}

static bool holds_lease(struct tap *tap, int64_t now_ns)
{
    struct sampler *sampler = tap->sampler;
    if (tap->leased)
        return true;
    pthread_mutex_lock(&sampler->lock);
    if (!tap->leased && (now_ns - tap->asked_ns >= SLOW_PERIOD_NS || sampler->stopping)) {
        tap->asked_ns = now_ns;
        tap->leased = sampler->client.may_sample(sampler->client.context, tap->index);
    }
    pthread_mutex_unlock(&sampler->lock);
    return tap->leased;
}

static void tell_failures(struct tap *tap, int64_t now_ns)
{
    struct sampler *sampler = tap->sampler;
    if (!tap->failures || (now_ns - tap->failures_told_ns < NS_PER_S && !sampler->stopping))
        return;
    pthread_mutex_lock(&sampler->lock); /* keeps the lanes' samples in order of time */
    tap->failures_told_ns = now_ns;
    sampler->client.sample(sampler->client.context, tap->index, CHANNEL_FAILED_READS,
                           (struct sample){clock_now_ns(), atomic_exchange(&tap->failures, 0)});
    pthread_mutex_unlock(&sampler->lock);
}

static void run_task(const struct task *task, int64_t now_ns)
{
    struct tap *tap = task->tap;
    const struct sampler_client *client = &tap->sampler->client;
    struct sensor *sensor = &tap->sampler->sensors->items[tap->index];
    if (!holds_lease(tap, now_ns))
        return;
    if (task->channels == CHANNELS(OTHER_PROCESSES)) {
        pid_vec pids = {0};
        if (sensor->backend->list_processes(sensor, &pids))
            client->processes(client->context, tap->index, &pids);
        VEC_FREE(&pids);
        return;
    }
    sensor->backend->read(sensor, task->channels, &(struct sample_sink){take_sample, tap});
    tell_failures(tap, now_ns);
}

/* The first point of a grid that lies after `now_ns`. */
static int64_t next_on_grid(int64_t point_ns, int64_t period_ns, int64_t now_ns)
{
    return point_ns > now_ns ? point_ns
                             : point_ns + ((now_ns - point_ns) / period_ns + 1) * period_ns;
}

/* Returns false once the sampler is stopping. */
static bool sleep_until(struct sampler *sampler, int64_t deadline_ns)
{
    struct timespec deadline = ns_to_timespec(deadline_ns);
    if (deadline_ns - clock_now_ns() < OCCASIONAL_PERIOD_NS / 4) {
        /* Half the system calls of a condition variable, and too short to need waking. */
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, NULL);
        return !sampler->stopping;
    }
    pthread_mutex_lock(&sampler->lock);
    while (!sampler->stopping &&
           pthread_cond_timedwait(&sampler->news, &sampler->lock, &deadline) == 0) {
    }
    pthread_mutex_unlock(&sampler->lock);
    return !sampler->stopping;
}

static void announce(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    pthread_cond_broadcast(&sampler->news);
    pthread_mutex_unlock(&sampler->lock);
}

static int64_t await_origin(struct sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    while (!sampler->origin_ns && !sampler->stopping)
        pthread_cond_wait(&sampler->news, &sampler->lock);
    pthread_mutex_unlock(&sampler->lock);
    return sampler->origin_ns;
}

static bool lane_is(const struct lane *lane, size_t number)
{
    return lane == &lane->sampler->lanes.items[number];
}

static void run_all_tasks(struct lane *lane)
{
    VEC_EACH (task, &lane->tasks)
        run_task(task, clock_now_ns());
}

/* Returns the lane's next deadline. */
static int64_t run_due_tasks(struct lane *lane)
{
    struct sampler *sampler = lane->sampler;
    int64_t now_ns = clock_now_ns(), next_ns = TIME_MAX_NS;
    VEC_EACH (task, &lane->tasks) {
        if (task->deadline_ns <= now_ns)
            run_task(task, now_ns);
        task->deadline_ns = next_on_grid(task->deadline_ns, task->period_ns, now_ns);
        next_ns = MIN(next_ns, task->deadline_ns);
    }
    int64_t period_ns = sampler->plan.poll_period_ns;
    if (!lane_is(lane, LANE_POLLS) || !period_ns || !sampler->client.polled)
        return next_ns;
    int64_t number = (now_ns - sampler->origin_ns) / period_ns;
    sampler->client.polled(sampler->client.context, number, now_ns);
    return sampler->origin_ns + (number + 1) * period_ns;
}

/* What such calls cost is known only on the machine, so the lane keeps to a share of a core. */
static int64_t run_due_tasks_thriftily(struct lane *lane)
{
    int64_t began_ns = clock_now_ns(), cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t next_ns = run_due_tasks(lane);
    cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
    return MAX(next_ns, began_ns + MIN(REST_FACTOR * cpu_ns, NS_PER_S));
}

/* For the calling thread. A steady pace is worth a higher priority, where that is allowed and the
 * user has not chosen one. Not a real-time one: a driver may spin on a lock that another lane
 * holds. */
static void ask_for_punctuality(const struct lane *lane)
{
    prctl(PR_SET_TIMERSLACK, 1UL); /* or the kernel may wake us 50 us late */
    if (lane_is(lane, LANE_POLLS) && lane->sampler->plan.poll_period_ns &&
        getpriority(PRIO_PROCESS, 0) == 0)
        setpriority(PRIO_PROCESS, 0, PRIO_MIN);
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;
    struct sampler *sampler = lane->sampler;
    ask_for_punctuality(lane);
    int64_t first_ns = clock_now_ns();
    run_all_tasks(lane);
    lane->started = true;

    int64_t origin_ns = await_origin(sampler);
    bool polls = lane_is(lane, LANE_POLLS);
    VEC_EACH (task, &lane->tasks)
        task->deadline_ns = origin_ns + task->offset_ns + (polls ? 0 : task->period_ns);
    for (int64_t next_ns = origin_ns; sleep_until(sampler, next_ns);)
        next_ns = polls || lane_is(lane, LANE_SLOW_CALLS) ? run_due_tasks(lane)
                                                          : run_due_tasks_thriftily(lane);

    if (lane_is(lane, LANE_SLOW_CALLS)) {
        int64_t now_ns = clock_now_ns();
        clock_sleep_ns(next_on_grid(first_ns, COUNTER_UPDATE_NS, now_ns) - now_ns);
    }
    run_all_tasks(lane);
    lane->stopped = true;
    return NULL;
}

static void add_task(struct tap *tap, size_t lane, channel_set channels, int64_t period_ns)
{
    int64_t poll_ns = tap->sampler->plan.poll_period_ns, offset_ns = 0;
    if (poll_ns && lane < LANE_SLOW_SENSORS) {
        period_ns = MAX(period_ns / poll_ns, 1) * poll_ns;
        if (lane == LANE_SLOW_CALLS)
            offset_ns = poll_ns / 8;
    }
    if (channels)
        VEC_PUSH(&tap->sampler->lanes.items[lane].tasks,
                 (struct task){tap, channels, period_ns, offset_ns, 0});
}

/* Only the best source of energy is read at the sensor's full pace. */
static void plan_slow_sensor(struct tap *tap, const struct sensor *sensor, channel_set wanted)
{
    size_t lane = LANE_SLOW_SENSORS;
    while (sensor_backends[lane - LANE_SLOW_SENSORS] != sensor->backend)
        lane++;
    channel_set best = sensor->info.counter_is_best ? CHANNELS(ENERGY_MJ) : ENERGY_CHANNELS;
    add_task(tap, lane, wanted & best, sensor->poll_period_ns);
    add_task(tap, lane, wanted & ENERGY_CHANNELS & ~best, OCCASIONAL_PERIOD_NS);
    add_task(tap, lane, wanted & ~ENERGY_CHANNELS, SLOW_PERIOD_NS);
}

static void plan_sensor(struct tap *tap, const struct sensor *sensor)
{
    const struct sampler_plan *plan = &tap->sampler->plan;
    channel_set wanted = plan->channels & sensor->channels;
    channel_set slow = wanted & sensor->slow_channels, fast = wanted & ~slow;
    if (sensor->slow_channels == sensor->channels) {
        plan_slow_sensor(tap, sensor, wanted);
        return;
    }
    add_task(tap, LANE_POLLS, fast & ~plan->occasional,
             plan->poll_period_ns ? plan->poll_period_ns : sensor->poll_period_ns);
    add_task(tap, LANE_POLLS, fast & plan->occasional, OCCASIONAL_PERIOD_NS);
    add_task(tap, LANE_SLOW_CALLS, slow & CHANNELS(ENERGY_MJ), plan->counter_period_ns);
    add_task(tap, LANE_SLOW_CALLS, slow & ~CHANNELS(ENERGY_MJ), SLOW_PERIOD_NS);
    if (sensor->backend->list_processes && tap->sampler->client.processes &&
        sensor_is_gpu(&sensor->info))
        add_task(tap, LANE_SLOW_CALLS, CHANNELS(OTHER_PROCESSES), NS_PER_S);
}

static bool await(const atomic_bool *flag, int64_t until_ns)
{
    while (!*flag && clock_now_ns() < until_ns)
        clock_sleep_ns(NS_PER_MS);
    return *flag;
}

static struct sampler *sampler_create(sensor_vec *sensors, const struct sampler_plan *plan,
                                      const struct sampler_client *client)
{
    struct sampler *sampler = new_array(1, sizeof *sampler);
    sampler->sensors = sensors;
    sampler->plan = *plan;
    sampler->client = *client;
    pthread_mutex_init(&sampler->lock, NULL);
    monotonic_cond_init(&sampler->news);
    VEC_EXTEND(&sampler->lanes, LANE_SLOW_SENSORS + sensor_backend_count);
    sampler->taps = new_array(sensors->count, sizeof *sampler->taps);
    for (size_t i = 0; i < sensors->count; i++) {
        sampler->taps[i] = (struct tap){sampler, i, !client->may_sample, TIME_MIN_NS};
        plan_sensor(&sampler->taps[i], &sensors->items[i]);
    }
    return sampler;
}

struct sampler *sampler_start(sensor_vec *sensors, const struct sampler_plan *plan,
                              const struct sampler_client *client)
{
    struct sampler *sampler = sampler_create(sensors, plan, client);
    VEC_EACH (lane, &sampler->lanes) {
        lane->sampler = sampler;
        if (!lane->tasks.count && !(lane_is(lane, LANE_POLLS) && client->polled))
            continue;
        if (!(lane->exists = thread_start(&lane->thread, "sampler", run_lane, lane))) {
            sampler_stop(sampler);
            return NULL;
        }
    }
    int64_t until_ns = clock_now_ns() + PATIENCE_NS;
    VEC_EACH (lane, &sampler->lanes)
        if (lane->exists)
            await(&lane->started, until_ns);
    sampler->origin_ns = clock_now_ns() + NS_PER_MS;
    announce(sampler);
    return sampler;
}

int64_t sampler_origin_ns(const struct sampler *sampler)
{
    return sampler->origin_ns;
}

bool sampler_stop(struct sampler *sampler)
{
    sampler->stopping = true;
    announce(sampler);
    int64_t until_ns = clock_now_ns() + PATIENCE_NS;
    bool stopped = true;
    VEC_EACH (lane, &sampler->lanes)
        stopped &= !lane->exists || await(&lane->stopped, until_ns);
    if (!stopped)
        return false;
    VEC_EACH (lane, &sampler->lanes) {
        if (lane->exists)
            pthread_join(lane->thread, NULL);
        VEC_FREE(&lane->tasks);
    }
    VEC_FREE(&sampler->lanes);
    free(sampler->taps);
    free(sampler);
    return true;
}
