#include "trace/checkpoints/requests_in_flight.h"

#include "base/clock.h"

#define MAX_IN_FLIGHT 4096
/* A program need not end its requests. One that has arrived may wait long in a queue. */
#define MAX_SILENCE_NS (30 * NS_PER_S)
#define MAX_QUEUED_NS (600 * NS_PER_S)

static size_t id_length(enum mark_kind kind, const char *name, uint64_t value)
{
    return kind == MARK_TENANT ? MIN(value, strlen(name)) : strlen(name);
}

uint32_t requests_find(struct requests_in_flight *requests, enum mark_kind kind, const char *name,
                       uint64_t value)
{
    uint32_t index = intern_bytes(&requests->ids, name, id_length(kind, name, value));
    if (index == requests->lives.count)
        VEC_PUSH(&requests->lives, (struct request_life){TIME_MAX_NS});
    return index;
}

void requests_add_mark(struct requests_in_flight *requests, uint32_t index, enum mark_kind kind,
                       int64_t t_ns)
{
    struct request_life *life = &requests->lives.items[index];
    if (kind == MARK_REQUEST_END) {
        life->ended_ns = MAX(life->ended_ns, t_ns);
        return;
    }
    if (life->ended_ns && t_ns > life->ended_ns + (kind == MARK_SERVE ? MAX_OVERRUN_NS : 0))
        *life = (struct request_life){TIME_MAX_NS}; /* the ID is used again */
    life->first_ns = MIN(life->first_ns, t_ns);
    life->last_ns = MAX(life->last_ns, t_ns);
    if (kind == MARK_REQUEST_BEGIN)
        life->arrived_ns = t_ns;
}

static bool is_in_flight(const struct request_life *life)
{
    return life->ended_ns < MAX(life->arrived_ns, 1);
}

static int64_t expiry_ns(const struct request_life *life)
{
    if (!is_in_flight(life))
        return life->ended_ns + MAX_OVERRUN_NS;
    return life->last_ns + (life->arrived_ns ? MAX_QUEUED_NS : MAX_SILENCE_NS);
}

static int compare_times(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* If too many are in flight, those whose last mark is this old are forgotten. */
static int64_t crowded_out_ns(const struct requests_in_flight *requests)
{
    VEC(int64_t) times = {0};
    VEC_EACH (life, &requests->lives)
        if (is_in_flight(life))
            VEC_PUSH(&times, life->last_ns);
    int64_t limit_ns = TIME_MIN_NS;
    if (times.count > MAX_IN_FLIGHT) {
        VEC_SORT(&times, compare_times);
        limit_ns = times.items[times.count - MAX_IN_FLIGHT - 1];
    }
    VEC_FREE(&times);
    return limit_ns;
}

int64_t requests_retire(struct requests_in_flight *requests, int64_t now_ns)
{
    int64_t limit_ns = crowded_out_ns(requests), since_ns = TIME_MAX_NS;
    struct intern ids = {0};
    size_t kept = 0;
    for (uint32_t i = 0; i < requests->lives.count; i++) {
        struct request_life life = requests->lives.items[i];
        if (expiry_ns(&life) < now_ns || life.last_ns <= limit_ns)
            continue;
        life.has_kept_tenant = false;
        requests->lives.items[kept++] = life;
        intern_bytes(&ids, intern_key(&requests->ids, i), requests->ids.keys.items[i].size);
        since_ns = MIN(since_ns, life.first_ns);
    }
    requests->lives.count = kept;
    intern_free(&requests->ids);
    requests->ids = ids;
    return since_ns;
}

bool requests_need_mark(struct requests_in_flight *requests, enum mark_kind kind, const char *name,
                        struct mark mark)
{
    uint32_t index = intern_find(&requests->ids, name, id_length(kind, name, mark.value));
    struct request_life *life = index == INTERN_ABSENT ? NULL : &requests->lives.items[index];
    if (!life || !is_in_flight(life) || mark.t_ns < life->first_ns)
        return false;
    if (kind != MARK_TENANT)
        return mark.t_ns == life->arrived_ns;
    bool is_first = !life->has_kept_tenant;
    life->has_kept_tenant = true;
    return is_first;
}

void requests_free(struct requests_in_flight *requests)
{
    intern_free(&requests->ids);
    VEC_FREE(&requests->lives);
}
