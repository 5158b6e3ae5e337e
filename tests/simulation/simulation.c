#include "simulation/simulation.h"

#include <math.h>

#include "base/clock.h"
#include "base/stats/random.h"
#include "probe/backends/cuda/dither/schedule.h"
#include "trace/folder.h"
#include "trace/writer.h"

#define STEP_S 1e-5
#define STEPS (1 << 18) /* held at a time, as a ring; longer than any box */
#define ORIGIN_S 100.0
#define REST_PERIODS 40
#define GAP_S 1.3e-6
#define TOP_MHZ 1980.0

struct kernel {
    char *name;
    double watts, seconds;
    double tilt; /* its power is this much higher in its first half, and lower in its second */
    double afterglow_s; /* it goes on drawing for this long, as when a cache is written back */
};

struct world {
    struct simulation config;
    struct writer *writer;
    struct simulated_truth truth;
    uint64_t random;
    struct kernel *kernels;
    struct schedule schedule;
    double drift, clock_gain, waiting_until_s;

    float *step_w;       /* above idle, ahead of the sensor */
    double *past_joules; /* as the sensor saw them, behind it */
    int64_t step;
    double slow_w, board_w, joules, filtered_w, mean_w, tick_phase, next_reading_s, read_at_s;
    int64_t readings;
    int lost_left;
};

static double uniform(struct world *world, double low, double high)
{
    return low + (high - low) * random_unit(&world->random);
}

static double normal(struct world *world)
{
    return sqrt(-2 * log(1 - uniform(world, 0, 1))) * cos(uniform(world, 0, 2 * M_PI));
}

static int64_t time_ns(double t_s)
{
    return s_to_ns(ORIGIN_S + t_s);
}

static void write_sample(struct world *world, enum channel channel, double t_s, double value)
{
    writer_add_sample(world->writer, SIMULATED_SENSOR_ID, channel,
                      (struct sample){time_ns(t_s), llround(value)});
}

static double mean_of_past_w(const struct world *world, double seconds)
{
    int64_t steps = CLAMP(llround(seconds / STEP_S), 1, world->step + 1);
    double before_j = steps > world->step ? 0 : world->past_joules[(world->step - steps) % STEPS];
    return (world->joules - before_j) / ((double)steps * STEP_S);
}

static void take_reading(struct world *world)
{
    const struct simulation *config = &world->config;
    double late_s = config->jitter_s == 0 && world->readings % 5 == 0
                        ? uniform(world, 0.08, 0.2) * config->period_s
                        : 0;
    double stamp_s = world->next_reading_s + 0.17 * config->period_s + late_s;
    double noise_w = config->noise_w * normal(world);
    double watts = config->sensor == SENSOR_BOX ? mean_of_past_w(world, config->smoothing_s)
                                                : world->filtered_w;
    if (uniform(world, 0, 10) < config->lost_share && world->next_reading_s < config->seconds)
        world->lost_left = 10;
    if (world->lost_left)
        world->lost_left--;
    else if (config->sensor == SENSOR_COUNTER)
        write_sample(world, CHANNEL_ENERGY_MJ, stamp_s,
                     1e3 * (1e6 + world->joules + noise_w * config->period_s));
    else
        write_sample(world, CHANNEL_BUFFERED_MW, stamp_s, 1e3 * (watts + noise_w));

    world->drift += -world->drift * MIN(config->period_s, 1) +
                    0.015 * sqrt(2 * config->period_s) * normal(world);
    if (config->cap_w > 0) {
        world->clock_gain =
            CLAMP(world->clock_gain + 0.3 * (1 - world->mean_w / config->cap_w), 0.6, 1);
        write_sample(world, CHANNEL_SM_MHZ, world->next_reading_s, TOP_MHZ * world->clock_gain);
    }
    world->next_reading_s = (double)++world->readings * config->period_s;
    world->read_at_s = world->next_reading_s + config->jitter_s * normal(world);
}

static void run_sensor_until(struct world *world, double until_s)
{
    const struct simulation *config = &world->config;
    const double capacitors = 0.5, mean_over_s = 0.1;
    double tick_hz = config->clock_hz + config->clock_wander_hz * sin(until_s / 3);
    for (; (double)(world->step + 1) * STEP_S <= until_s; world->step++) {
        float *step_w = &world->step_w[world->step % STEPS];
        if (config->slow_s > 0) {
            world->slow_w += (*step_w - world->slow_w) * (STEP_S / config->slow_s);
            *step_w += (float)(config->slow_share * (world->slow_w - *step_w));
        }
        world->board_w += capacitors * (SIMULATED_IDLE_W + *step_w - world->board_w);
        *step_w = 0;
        world->past_joules[world->step % STEPS] = world->joules += world->board_w * STEP_S;
        world->mean_w += (world->board_w - world->mean_w) * (STEP_S / mean_over_s);
        if (config->sensor != SENSOR_CONVERTER) {
            world->filtered_w +=
                (world->board_w - world->filtered_w) * (STEP_S / config->smoothing_s);
        } else if ((world->tick_phase += tick_hz * STEP_S) >= 1) {
            world->tick_phase -= 1;
            world->filtered_w += (mean_of_past_w(world, 1 / tick_hz / 6) - world->filtered_w) /
                                 (0.5 + tick_hz * config->smoothing_s);
        }
        if ((double)world->step * STEP_S >= world->read_at_s)
            take_reading(world);
    }
}

static void draw_power(struct world *world, double from_s, double until_s, double watts)
{
    double from = from_s / STEP_S, until = until_s / STEP_S;
    for (int64_t step = (int64_t)from; (double)step < until; step++)
        world->step_w[step % STEPS] +=
            (float)(watts * (MIN(until, (double)step + 1) - MAX(from, (double)step)));
}

static void write_launch(struct world *world, const char *name, struct launch_config config,
                         double start_s, double seconds)
{
    struct activity activity = {time_ns(start_s), time_ns(start_s + seconds),
                                ++world->truth.launches, 0};
    writer_add_activity(world->writer, &(struct site){name, 0, config}, &activity);
}

/* Returns when it ends. */
static double launch(struct world *world, size_t index, double start_s)
{
    const struct simulation *config = &world->config;
    const struct kernel *kernel = &world->kernels[index];
    bool small = config->two_sizes && index == 0 &&
                 uniform(world, 0, 1) < (start_s < config->seconds / 2 ? 0.2 : 0.8);
    bool eased = config->phases && index == 0 && start_s > config->seconds / 2;
    double seconds = kernel->seconds * uniform(world, 0.995, 1.005) / world->clock_gain;
    double watts = kernel->watts * uniform(world, 0.95, 1.05) * (1 + world->drift) *
                   world->clock_gain * world->clock_gain * (small ? 0.1 : 1) * (eased ? 0.5 : 1);
    draw_power(world, start_s, start_s + seconds / 2, watts * (1 + kernel->tilt));
    draw_power(world, start_s + seconds / 2, start_s + seconds, watts * (1 - kernel->tilt));
    draw_power(world, start_s + seconds, start_s + seconds + kernel->afterglow_s, watts / 2);
    write_launch(world, kernel->name,
                 (struct launch_config){.grid = {small ? 4 : 1056, 1, 1}, .block = {256, 1, 1}},
                 start_s, seconds);

    double beside_s = CLAMP(world->waiting_until_s - start_s, 0, seconds);
    world->truth.joules[index] +=
        watts * (seconds + kernel->afterglow_s / 2) + SIMULATED_IDLE_W * (seconds - beside_s / 2);
    world->truth.joules[config->kernel_count] -= SIMULATED_IDLE_W * beside_s / 2;
    return start_s + seconds + GAP_S;
}

/* It waits for a very uneven time, at a low and even power. */
static void start_communication(struct world *world, double start_s)
{
    const double waiting_w = 40;
    double seconds = 0.001 * pow(80, uniform(world, 0, 1));
    world->waiting_until_s = start_s + seconds;
    draw_power(world, start_s, start_s + seconds, waiting_w);
    write_launch(world, "ncclDevKernel_AllReduce",
                 (struct launch_config){.stream = 1, .grid = {16, 1, 1}, .block = {512, 1, 1}},
                 start_s, seconds);
    world->truth.joules[world->config.kernel_count] += (waiting_w + SIMULATED_IDLE_W) * seconds;
}

static double pause_maybe(struct world *world, double start_s)
{
    double seconds = world->config.dither > 0
                         ? ns_to_s(schedule_next_pause_ns(&world->schedule, time_ns(start_s)))
                         : 0;
    if (seconds == 0)
        return start_s;
    write_launch(world, "pause", (struct launch_config){.kind = ACTIVITY_PAUSE}, start_s, seconds);
    return start_s + seconds + GAP_S;
}

static double run_kernels(struct world *world, double t_s)
{
    const struct simulation *config = &world->config;
    bool in_turn = config->order == ORDER_LOOP || config->order == ORDER_SWEEP;
    bool in_bursts = config->order == ORDER_BURSTS || config->order == ORDER_SWEEP;
    double end_s = t_s + config->seconds;
    for (size_t turn = 0; t_s < end_s; turn++) {
        size_t kernel = (in_turn ? turn : random_bits(&world->random)) % config->kernel_count;
        double until_s = t_s + (in_bursts ? uniform(world, 0.05, 1) * config->burst_s : 0);
        if (config->two_streams && t_s > world->waiting_until_s && uniform(world, 0, 1) < 0.4)
            start_communication(world, t_s);
        do {
            t_s = launch(world, kernel, pause_maybe(world, t_s));
            run_sensor_until(world, t_s);
        } while (t_s < until_s);
    }
    return t_s;
}

static double run_script(struct world *world, double t_s)
{
    for (size_t i = 0; i < world->config.script_count; i++) {
        struct simulated_stretch stretch = world->config.script[i];
        if (stretch.watts > 0)
            write_launch(world, "scripted", (struct launch_config){0}, t_s, stretch.seconds);
        draw_power(world, t_s, t_s + stretch.seconds, stretch.watts * (1 + world->drift));
        run_sensor_until(world, t_s += stretch.seconds);
    }
    return t_s;
}

static void fill_defaults(struct simulation *config)
{
    config->kernel_count = config->kernel_count ? config->kernel_count : 12;
    config->kernel_us = config->kernel_us > 0 ? config->kernel_us : 100;
    config->period_s = config->period_s > 0 ? config->period_s : 0.02;
    config->burst_s = config->burst_s > 0 ? config->burst_s : 2 * config->period_s;
    config->smoothing_s = config->smoothing_s > 0 ? config->smoothing_s : 0.65 * config->period_s;
    config->clock_hz = config->clock_hz > 0 ? config->clock_hz : 1231.7;
}

static void make_kernels(struct world *world)
{
    size_t count = world->config.kernel_count;
    world->kernels = new_array(count, sizeof *world->kernels);
    world->truth.joules = new_array(count + 1, sizeof *world->truth.joules);
    for (size_t i = 0; i < count; i++) {
        struct kernel *kernel = &world->kernels[i];
        kernel->name = new_string("k%zu", i);
        kernel->watts =
            i == 0 ? 450
                   : uniform(world, 10, i % 6 == 5 ? 850 : 560); /* GEMMs burst past the limit */
        kernel->seconds = world->config.kernel_us * uniform(world, 0.45, 1.55) / 1e6;
        kernel->afterglow_s = 25e-6 * pow(uniform(world, 0, 1), 2);
        kernel->tilt = uniform(world, -0.1, 0.25);
    }
}

static void write_metadata(struct world *world, double end_s)
{
    const struct metadata metadata[] = {
        {METADATA_RECORDER,
         .recorder = {time_ns(0), .command = "simulation", .rank = RANK_NONE, .imported = true}},
        {METADATA_SENSOR, .sensor = {0,
                                     {SIMULATED_SENSOR_ID, "gpu0", SIMULATED_MODEL,
                                      .scope = "board", .limit_w = 700}}},
        {METADATA_PROCESS, .process = {.name = "simulation"}},
        {METADATA_DEVICE, .device = {.uuid = SIMULATED_SENSOR_ID}},
        {METADATA_END, .end = {time_ns(end_s), 0}},
    };
    for (size_t i = 0; i < COUNT_OF(metadata); i++)
        writer_add_metadata(world->writer, &metadata[i]);
}

struct simulated_truth simulate(struct simulation simulation, const char *folder)
{
    fill_defaults(&simulation);
    struct error error = {""};
    struct folder_claim claim;
    struct world world = {.config = simulation,
                          .random = simulation.seed,
                          .schedule = schedule_make(simulation.dither, ~simulation.seed),
                          .clock_gain = 1,
                          .step_w = new_array(STEPS, sizeof(float)),
                          .past_joules = new_array(STEPS, sizeof(double)),
                          .board_w = SIMULATED_IDLE_W,
                          .filtered_w = SIMULATED_IDLE_W};
    if (!folder_claim(folder, &(struct job_identity){"", "", "simulation", RANK_NONE}, &claim,
                      &error) ||
        !(world.writer = writer_create(claim.path, &error)))
        abort();
    if (simulation.longest_pause_us > 0) {
        world.schedule.shortest_ns = s_to_ns(simulation.shortest_pause_us / 1e6);
        world.schedule.longest_ns = s_to_ns(simulation.longest_pause_us / 1e6);
    }
    make_kernels(&world);

    double rest_s = REST_PERIODS * simulation.period_s;
    run_sensor_until(&world, rest_s);
    world.truth.work_began_ns = time_ns(rest_s);
    double end_s = (simulation.script ? run_script : run_kernels)(&world, rest_s) + rest_s;
    run_sensor_until(&world, end_s);
    write_metadata(&world, end_s);
    if (!writer_close(world.writer, &error))
        abort();

    for (size_t i = 0; i < simulation.kernel_count; i++)
        free(world.kernels[i].name);
    free(world.kernels);
    free(world.step_w);
    free(world.past_joules);
    folder_claim_free(&claim);
    return world.truth;
}
