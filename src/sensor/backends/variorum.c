/* The hardware that Variorum (0.8 or later) was built for. One call gives the whole node's power as
 * {HOST: {"power_node_watts": W, "socket_0": {"power_cpu_watts": W, "power_mem_watts": W,
 * "power_gpu_watts": {"GPU_0": W}}}}, with -1 for unknown. */
#include <jansson.h>
#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sensor/common/cpu_domain.h"
#include "sensor/common/vendor_library.h"

#define POLL_NS (100 * NS_PER_MS)
#define CHILD_TIMEOUT_S 5
#define NODE_KEY "power_node_watts"

static int (*get_power_json)(char **text);

/* The sensors share one reply in each round of polls. */
static struct {
    json_t *json;
    uint64_t number;
    size_t readers;
} reply;

struct entry {
    char keys[3][32]; /* the path from the host's object; the last ones may be empty */
    uint64_t reply_number;
};

static json_t *query(void)
{
    char *text = NULL;
    json_decref(reply.json);
    reply.json = get_power_json(&text) == 0 && text ? json_loads(text, 0, NULL) : NULL;
    reply.number++;
    free(text);
    return json_object_iter_value(json_object_iter(reply.json));
}

static double watts_at(const struct entry *entry)
{
    const json_t *json = json_object_iter_value(json_object_iter(reply.json));
    for (size_t i = 0; i < COUNT_OF(entry->keys) && entry->keys[i][0]; i++)
        json = json_object_get(json, entry->keys[i]);
    return json_is_number(json) ? json_number_value(json) : -1;
}

/* Returns the entry's watts. 0 is accepted, since that is Intel's first reply. */
static double add_entry(struct discovery *found, struct sensor_info info, const char *first,
                        const char *second, const char *third)
{
    struct entry entry = {.reply_number = reply.number};
    SET_TEXT(entry.keys[0], "%s", first);
    SET_TEXT(entry.keys[1], "%s", second);
    SET_TEXT(entry.keys[2], "%s", third);
    if (watts_at(&entry) < 0 || discovery_has(found, info.id))
        return 0;
    reply.readers++;
    VEC_PUSH(&found->sensors,
             (struct sensor){info, CHANNELS(INSTANT_MW), CHANNELS(INSTANT_MW), POLL_NS,
                             .state = copy_array(&entry, 1, sizeof entry)});
    return watts_at(&entry);
}

static double add_socket(struct discovery *found, const char *key, json_t *socket)
{
    int number = (int)strtol(key + strlen("socket_"), NULL, 10);
    double watts =
        add_entry(found, cpu_domain(SCOPE_PACKAGE, number, UNDIVIDED), key, "power_cpu_watts", "");
    watts +=
        add_entry(found, cpu_domain(SCOPE_DRAM, number, UNDIVIDED), key, "power_mem_watts", "");
    const char *name;
    json_t *gpus = json_object_get(socket, "power_gpu_watts"), *gpu;
    json_object_foreach (gpus, name, gpu) {
        struct sensor_info info = {.scope = SCOPE_BOARD};
        SET_TEXT(info.id, "%s", name);
        watts += add_entry(found, info, key, "power_gpu_watts", name);
    }
    return watts;
}

/* Variorum calls exit() on a machine that it cannot read, so a child process tries first. */
static bool query_works_in_child(void)
{
    int result[2];
    if (pipe(result) != 0)
        return false;
    pid_t child = fork();
    if (child == 0) {
        alarm(CHILD_TIMEOUT_S);
        _exit(query() && write(result[1], "y", 1) == 1 ? 0 : 1);
    }
    close(result[1]);
    char mark;
    bool survived = child > 0 && read(result[0], &mark, 1) == 1;
    close(result[0]);
    if (child > 0)
        waitpid(child, NULL, 0);
    return survived;
}

static void add_node(struct discovery *found, json_t *node)
{
    const char *key;
    json_t *socket;
    double parts_w = 0;
    json_object_foreach (node, key, socket)
        if (text_starts_with(key, "socket_"))
            parts_w += add_socket(found, key, socket);
    /* Only some machines have a meter for the node. On the rest this is just the sum. */
    if (json_number_value(json_object_get(node, NODE_KEY)) > 1.01 * parts_w)
        add_entry(found, cpu_domain(SCOPE_NODE, UNDIVIDED, UNDIVIDED), NODE_KEY, "", "");
}

static void variorum_discover(struct discovery *found)
{
    void *library = library_anywhere("libvariorum.so*", NULL, &found->error);
    if (!library ||
        symbols_load(library, &(struct symbol){"variorum_get_power_json", &get_power_json}, 1)) {
        error_set(&found->error, "no libvariorum.so of version 0.8 or later was found; put "
                                 "its folder in LD_LIBRARY_PATH");
        return;
    }
    struct muted muted = output_mute();
    if (query_works_in_child())
        add_node(found, query());
    output_restore(muted);
    if (!found->sensors.count)
        error_set(&found->error,
                  "Variorum gives no power on this machine; its own variorum-print-power-example "
                  "says why (on Intel it needs msr-safe)");
}

static void variorum_read(struct sensor *sensor, channel_set wanted, const struct sample_sink *sink)
{
    (void)wanted;
    struct entry *entry = sensor->state;
    if (entry->reply_number == reply.number)
        query();
    entry->reply_number = reply.number;
    double watts = watts_at(entry);
    sink_put(sink, CHANNEL_INSTANT_MW, watts > 0 && watts < 1e9 ? llround(watts * 1e3) : NO_VALUE);
}

static void variorum_close(struct sensor *sensor)
{
    (void)sensor;
    if (--reply.readers > 0)
        return;
    json_decref(reply.json);
    reply.json = NULL;
}

const struct sensor_backend variorum_backend = {
    .name = "variorum",
    .summary = "whatever Variorum was built for",
    .on_request = true,
    .discover = variorum_discover,
    .read = variorum_read,
    .close = variorum_close,
};
