#include "attribute/live/histories.h"

#include "attribute/hosts/raw_memory.h"

static struct fit_history *history_at(struct histories *histories, const char *key)
{
    uint32_t index = intern_string(&histories->keys, key);
    if (index == histories->all.count)
        VEC_PUSH(&histories->all, new_array(1, sizeof(struct fit_history)));
    return histories->all.items[index];
}

/* Another channel has another response, so it gets another history. */
struct fit_history *histories_find(struct histories *histories, const struct host_info *info,
                                   uint32_t sensor)
{
    const struct sensor_stats *stats = &info->sensors.items[sensor];
    char *key = new_string("%s %s %s", info->host->name, stats->info.id, channel_name(stats->best));
    struct fit_history *history = history_at(histories, key);
    free(key);
    return history;
}

int64_t histories_work_began_ns(const struct histories *histories)
{
    int64_t began_ns = 0;
    VEC_EACH (history, &histories->all)
        if ((*history)->work_began_ns && (!began_ns || (*history)->work_began_ns < began_ns))
            began_ns = (*history)->work_began_ns;
    return began_ns;
}

void histories_pack(byte_vec *out, const struct histories *histories)
{
    bytes_put_unsigned(out, histories->all.count);
    for (uint32_t i = 0; i < histories->all.count; i++) {
        bytes_put_string(out, intern_key(&histories->keys, i));
        MERGE_PUT(out, histories->all.items[i]);
    }
}

void histories_unpack(struct cursor *in, struct histories *histories)
{
    for (size_t left = cursor_count(in); left; left--) {
        struct fit_history *history = history_at(histories, cursor_string(in));
        MERGE_GET(in, history);
    }
}

void histories_free(struct histories *histories)
{
    VEC_EACH (history, &histories->all)
        free(*history);
    VEC_FREE(&histories->all);
    intern_free(&histories->keys);
}
