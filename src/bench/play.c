#include "bench/play.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/stats/random.h"

#define ALONE_S 0.45
#define ALONE_TURNS 3
#define LAUNCH_US 6.0 /* a shorter kernel waits for the host */
#define FURNACE_SHARE 0.75

struct player {
    const struct script *script;
    struct gpu *gpu;
    uint64_t random;
    size_t turn;
};

/* Launches of one kernel, and the time that a stream has been given so far. */
struct burst {
    size_t workload;
    double queued_s, until_s;
};

double script_duration_us(const struct script *script, size_t workload)
{
    return script->duration_us > 0 ? script->duration_us : workloads[workload].usual_us;
}

static void launch_next(struct player *player, struct burst *burst, size_t stream)
{
    gpu_launch(player->gpu, burst->workload, player->script->rounds[burst->workload], stream);
    burst->queued_s += fmax(script_duration_us(player->script, burst->workload), LAUNCH_US) / 1e6;
}

static void rest(struct player *player)
{
    gpu_wait(player->gpu);
    clock_sleep_ns(s_to_ns(REST_S));
}

/* In short turns with no rest, so that the chip is about as warm as when they are mixed. */
static void play_alone(struct player *player)
{
    for (size_t turn = 0; turn < (size_t)ALONE_TURNS * MIXED_WORKLOADS; turn++) {
        size_t order[] = {turn, 5 * turn, 7 * turn};
        struct burst burst = {order[turn / MIXED_WORKLOADS] % MIXED_WORKLOADS, 0, ALONE_S};
        while (burst.queued_s < burst.until_s)
            launch_next(player, &burst, 0);
    }
    rest(player);
}

static void choose_burst(struct player *player, struct burst *burst)
{
    enum pattern pattern = player->script->pattern;
    bool single = pattern == PATTERN_SHUFFLE || pattern == PATTERN_LOOP;
    burst->workload =
        (pattern == PATTERN_LOOP ? player->turn++ : random_bits(&player->random)) % MIXED_WORKLOADS;
    if (pattern == PATTERN_CAPPED && random_unit(&player->random) < FURNACE_SHARE)
        burst->workload = FURNACE;
    burst->until_s = burst->queued_s + (single ? 0 : 0.002 + 0.038 * random_unit(&player->random));
}

static void play_mixed(struct player *player)
{
    struct burst bursts[GPU_STREAMS] = {{0}};
    bool two = player->script->pattern == PATTERN_STREAMS;
    for (int64_t until_ns = clock_now_ns() + s_to_ns(player->script->seconds);
         clock_now_ns() < until_ns;) {
        size_t stream = two && bursts[1].queued_s < bursts[0].queued_s;
        if (bursts[stream].queued_s >= bursts[stream].until_s)
            choose_burst(player, &bursts[stream]);
        launch_next(player, &bursts[stream], stream);
    }
    rest(player);
}

bool script_play(const struct script *script, struct error *error)
{
    struct player player = {script, gpu_open(error), .random = (uint64_t)clock_now_ns()};
    if (!player.gpu)
        return false;
    rest(&player);
    if (script->pattern == PATTERN_ALONE)
        play_alone(&player);
    else
        play_mixed(&player);
    gpu_close(player.gpu);
    return !error_is_set(error);
}

char *script_format(const struct script *script)
{
    char *text = new_string("%d,%g,%g", script->pattern, script->seconds, script->duration_us);
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        string_append(&text, ",%u", script->rounds[i]);
    return text;
}

bool script_parse(struct script *script, const char *text, struct error *error)
{
    double numbers[3 + WORKLOAD_COUNT];
    const char *at = text;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char *end;
        numbers[i] = strtod(at, &end);
        if (end == at || *end != (i + 1 < COUNT_OF(numbers) ? ',' : '\0') ||
            !(numbers[i] >= 0 && numbers[i] < (i ? 1e9 : PATTERN_COUNT)))
            return error_set(error, "'%s' is no script; only ergtrace itself uses --play", text);
        at = end + 1;
    }
    *script = (struct script){(enum pattern)numbers[0], numbers[1], numbers[2], {0}};
    for (size_t i = 0; i < WORKLOAD_COUNT; i++)
        script->rounds[i] = (uint32_t)numbers[3 + i];
    return true;
}
