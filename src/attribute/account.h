/* An account is the finest unit to which energy is attributed: a kernel in one region, call path
 * and process, for example. The rows of regions, call paths and lines are sums of accounts. */
#pragma once

#include "attribute/sm_clock/clock_sums.h"
#include "base/intern.h"
#include "power/gaps/gap_margins.h"
#include "resolve/regions/module_table.h"

/* Account 0 holds the work of --dither and --replay, which belongs to no process. */
#define TOOL_ACCOUNT 0

enum account_kind {
    ACCOUNT_TOOL,
    ACCOUNT_LAUNCHES,
    ACCOUNT_HOST_LOOPS,
    /* Each of these two kinds shares out the energy between launches, for its own tree. */
    ACCOUNT_REGION_TIME,
    ACCOUNT_CPU_SAMPLES,
};

/* It is hashed as bytes, so it has no padding. Its strings are the region tree's, or NULL. */
struct account_key {
    uint32_t kind;
    uint32_t in_steady_state; /* see step_plan.steady and analysis.steady_batches */
    uint32_t process;         /* an index into the host_info; 0 once hosts are merged */
    uint32_t kernel, region, instance_id;
    const char *symbol, *callpath;
    struct module_scope module; /* of launches */
};

struct account {
    struct account_key key;
    double calls, seconds;         /* of its launches, or its samples */
    double waiting_j, waiting_s;   /* of GPUs */
    double waiting_sd_j;           /* from the error of idle power */
    double shared_j, shared_s;     /* the parts of those while another process had the GPU */
    double unbilled_s;             /* such waiting at an unknown idle power; in no other sum */
    double untraced_j, untraced_s; /* of GPUs whose launches are not known */
    double host_j;                 /* of CPUs and memory, outside host loops */
    struct gap_margin gaps;        /* how far gaps in the readings may have put these off */
    struct clock_sums clock;       /* of its launches on GPUs */
};

struct accounts {
    struct intern keys;
    VEC(uint32_t) by_key, by_instance; /* an account's ID plus 1, or 0 for none */
    VEC(struct account) all;
};

/* --each may list millions of instances. So theirs are not hashed, and an instance's waiting shares
 * the account of its launches. */
static inline uint32_t *accounts_slot(struct accounts *accounts, struct account_key *key)
{
    if (!key->instance_id) {
        uint32_t index = intern_bytes(&accounts->keys, key, sizeof *key);
        VEC_EXTEND(&accounts->by_key, (size_t)index + 1);
        return &accounts->by_key.items[index];
    }
    key->kind = key->kind == ACCOUNT_REGION_TIME ? ACCOUNT_LAUNCHES : key->kind;
    size_t index = 2 * (size_t)key->instance_id + (key->kind == ACCOUNT_HOST_LOOPS);
    VEC_EXTEND(&accounts->by_instance, index + 1);
    return &accounts->by_instance.items[index];
}

static inline uint32_t accounts_open(struct accounts *accounts, struct account_key key)
{
    uint32_t *slot = accounts_slot(accounts, &key);
    if (!*slot) {
        VEC_PUSH(&accounts->all, (struct account){key});
        *slot = (uint32_t)accounts->all.count;
    }
    return *slot - 1;
}

static inline bool account_is_of_work(const struct account *account)
{
    return account->key.kind == ACCOUNT_LAUNCHES || account->key.kind == ACCOUNT_HOST_LOOPS;
}
