#include "attribute/merge.h"

#define PUT_VEC(out, vec)                                                                          \
    (bytes_put_unsigned(out, (vec)->count),                                                        \
     bytes_put(out, (vec)->items, (vec)->count * VEC_ITEM_SIZE(vec)))

#define GET_VEC(in, vec)                                                                           \
    ((vec)->count = cursor_count(in), VEC_RESERVE(vec, (vec)->count),                              \
     cursor_copy(in, (vec)->items, (vec)->count * VEC_ITEM_SIZE(vec)))

typedef VEC(uint32_t) id_vec;

/* What the part's numbers and texts are in the whole. */
struct merger {
    struct cursor *in;
    struct analysis *whole;
    VEC(const char *) texts; /* the first is NULL */
    id_vec kernels, regions, accounts;
    uint32_t earlier_instances;
};

static void put_text(byte_vec *out, const struct analysis *part, const char *text)
{
    bytes_put_unsigned(out, text ? intern_find_string(&part->places.texts, text) + 1 : 0);
}

static const char *get_text(struct merger *merger)
{
    return merger->texts.items[cursor_unsigned(merger->in)];
}

static void put_strings(byte_vec *out, const struct intern *strings)
{
    bytes_put_unsigned(out, intern_count(strings));
    for (uint32_t i = 0; i < intern_count(strings); i++)
        bytes_put_string(out, intern_key(strings, i));
}

static void add_texts(struct merger *merger)
{
    VEC_PUSH(&merger->texts, NULL);
    for (size_t left = cursor_count(merger->in); left; left--)
        VEC_PUSH(&merger->texts, places_text(&merger->whole->places, cursor_string(merger->in)));
}

static void pack_kernels(byte_vec *out, const struct analysis *part)
{
    put_strings(out, &part->symbols);
    VEC_EACH (kernel, &part->kernels)
        MERGE_PUT(out, kernel);
}

static void add_kernels(struct merger *merger)
{
    struct analysis *whole = merger->whole;
    for (size_t left = cursor_count(merger->in); left; left--)
        VEC_PUSH(&merger->kernels, intern_string(&whole->symbols, cursor_string(merger->in)));
    VEC_EACH (id, &merger->kernels) {
        struct kernel_count part = {0};
        MERGE_GET(merger->in, &part);
        if (*id == whole->kernels.count)
            VEC_PUSH(&whole->kernels, (struct kernel_count){part.kind, part.role});
        struct kernel_count *sum = &whole->kernels.items[*id];
        sum->calls += part.calls;
        sum->graph_calls += part.graph_calls;
        sum->seconds += part.seconds;
        sum->bytes += part.bytes;
        sum->measured_s += part.measured_s;
        if (part.config_s >= sum->config_s) {
            sum->config_s = part.config_s;
            sum->config = part.config;
        }
    }
}

static void pack_places(byte_vec *out, const struct analysis *part)
{
    const struct places *places = &part->places;
    bytes_put_unsigned(out, places->regions.nodes.count);
    for (size_t i = TREE_ROOT + 1; i < places->regions.nodes.count; i++) {
        const struct node *node = &places->regions.nodes.items[i];
        MERGE_PUT(out, node);
        put_text(out, part, node->key.name);
        bytes_put_unsigned(out, region_kind_named(node->key.kind));
    }
    bytes_put_unsigned(out, places->work.count);
    VEC_EACH (work, &places->work) {
        MERGE_PUT(out, work);
        put_text(out, part, work->unit);
    }
    bytes_put_unsigned(out, places->instances.count);
    VEC_EACH (visit, &places->instances) {
        MERGE_PUT(out, visit);
        put_text(out, part, visit->unit);
    }
}

static void add_places(struct merger *merger)
{
    struct places *places = &merger->whole->places;
    VEC_PUSH(&merger->regions, TREE_ROOT);
    for (size_t count = cursor_unsigned(merger->in); merger->regions.count < count;) {
        struct node node = {0};
        MERGE_GET(merger->in, &node);
        const char *name = get_text(merger), *kind = region_kind_name(cursor_unsigned(merger->in));
        uint32_t id = places_region(places, merger->regions.items[node.key.parent], name, kind);
        places->regions.nodes.items[id].calls += node.calls;
        places->regions.nodes.items[id].seconds += node.seconds;
        VEC_PUSH(&merger->regions, id);
    }
    for (size_t left = cursor_count(merger->in); left; left--) {
        struct work_total work = {0};
        MERGE_GET(merger->in, &work);
        places_add_work(places, (struct work_total){merger->regions.items[work.region],
                                                    get_text(merger), work.amount});
    }
    merger->earlier_instances = (uint32_t)places->instances.count;
    for (size_t left = cursor_count(merger->in); left; left--) {
        struct visit visit = {0};
        MERGE_GET(merger->in, &visit);
        visit.region = merger->regions.items[visit.region];
        visit.unit = get_text(merger);
        VEC_PUSH(&places->instances, visit);
    }
}

static void pack_accounts(byte_vec *out, const struct analysis *part)
{
    bytes_put_unsigned(out, part->accounts.all.count);
    VEC_EACH (account, &part->accounts.all) {
        MERGE_PUT(out, account);
        put_text(out, part, account->key.symbol);
        put_text(out, part, account->key.callpath);
    }
}

/* The processes have their sums by now, so their accounts are joined, and do not grow in number
 * with the job. */
static void add_accounts(struct merger *merger)
{
    struct accounts *accounts = &merger->whole->accounts;
    for (size_t left = cursor_count(merger->in); left; left--) {
        struct account part = {0};
        MERGE_GET(merger->in, &part);
        struct account_key key = {part.key.kind, .region = merger->regions.items[part.key.region]};
        key.symbol = get_text(merger);
        key.callpath = get_text(merger);
        key.kernel =
            key.symbol && merger->kernels.count ? merger->kernels.items[part.key.kernel] : 0;
        key.instance = part.key.instance ? part.key.instance + merger->earlier_instances : 0;
        VEC_PUSH(&merger->accounts, accounts_open(accounts, key));
        struct account *sum = &accounts->all.items[*VEC_LAST(&merger->accounts)];
        sum->calls += part.calls;
        sum->seconds += part.seconds;
        sum->waiting_j += part.waiting_j;
        sum->waiting_s += part.waiting_s;
        sum->untraced_j += part.untraced_j;
        sum->untraced_s += part.untraced_s;
        sum->host_j += part.host_j;
    }
}

static void pack_ledger(byte_vec *out, const struct ledger *ledger)
{
    PUT_VEC(out, &ledger->records);
    PUT_VEC(out, &ledger->accounts);
    PUT_VEC(out, &ledger->covariance_per_s);
}

static void add_ledger(struct merger *merger)
{
    struct ledger *part = ledger_create();
    GET_VEC(merger->in, &part->records);
    GET_VEC(merger->in, &part->accounts);
    GET_VEC(merger->in, &part->covariance_per_s);
    ledger_add(merger->whole->ledger, part, merger->kernels.items, merger->accounts.items);
    ledger_free(part);
}

static void pack_instructions(byte_vec *out, const struct analysis *part)
{
    const struct instructions *instructions = &part->instructions;
    bytes_put_unsigned(out, instructions->counts.count);
    VEC_EACH (count, &instructions->counts) {
        MERGE_PUT(out, count);
        put_text(out, part, count->name);
    }
    bytes_put_unsigned(out, instructions->code.count);
    for (uint32_t i = 0; i < instructions->code.count; i++) {
        bytes_put(out, intern_key(&instructions->checksums, i), sizeof(uint64_t));
        PUT_VEC(out, &instructions->code.items[i]);
    }
}

static void add_instructions(struct merger *merger)
{
    struct instructions *instructions = &merger->whole->instructions;
    for (size_t left = cursor_count(merger->in); left; left--) {
        struct instruction_count count = {0};
        MERGE_GET(merger->in, &count);
        count.name = get_text(merger);
        instructions_count(instructions, count);
    }
    for (size_t left = cursor_count(merger->in); left; left--) {
        struct code_piece piece = {0};
        MERGE_GET(merger->in, &piece.code);
        piece.size = cursor_count(merger->in);
        piece.bytes = merger->in->at;
        merger->in->at += piece.size;
        instructions_add_code(instructions, &piece);
    }
}

#define COUNTERS_OF(analysis)                                                                      \
    {                                                                                              \
        &(analysis)->untimed_calls, &(analysis)->unmeasured_calls, &(analysis)->fenced_calls,      \
            &(analysis)->places.unended, &(analysis)->places.stray_ends,                           \
            &(analysis)->places.too_deep, &(analysis)->places.stray_work,                          \
            &(analysis)->places.too_many                                                           \
    }

void merge_pack_sums(byte_vec *out, const struct analysis *part)
{
    put_strings(out, &part->places.texts);
    pack_kernels(out, part);
    pack_places(out, part);
    pack_accounts(out, part);
    pack_ledger(out, part->ledger);
    pack_instructions(out, part);
    const int64_t *const counters[] = COUNTERS_OF(part);
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        bytes_put_unsigned(out, (uint64_t)*counters[i]);
}

void merge_sums(struct cursor *in, struct analysis *whole)
{
    struct merger merger = {in, whole};
    add_texts(&merger);
    add_kernels(&merger);
    add_places(&merger);
    add_accounts(&merger);
    add_ledger(&merger);
    add_instructions(&merger);
    int64_t *const counters[] = COUNTERS_OF(whole);
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        *counters[i] += (int64_t)cursor_unsigned(in);
    VEC_FREE(&merger.texts);
    VEC_FREE(&merger.kernels);
    VEC_FREE(&merger.regions);
    VEC_FREE(&merger.accounts);
}

void merge_pack_host(byte_vec *out, const struct recording *recording,
                     const struct host_analysis *host)
{
    const struct host_info *info = &host->info;
    VEC_EACH (file, &info->host->files)
        bytes_put_unsigned(out, recording->files.items[*file].damaged_bytes);
    PUT_VEC(out, &info->sensors);
    VEC_EACH (sensor, &info->sensors) {
        bytes_put_unsigned(
            out, sensor->container ? (size_t)(sensor->container - info->sensors.items) + 1 : 0);
        PUT_VEC(out, &sensor->shared);
    }
    PUT_VEC(out, &host->counted);
    PUT_VEC(out, &host->domains);
    PUT_VEC(out, &host->fits);
    PUT_VEC(out, &host->processes);
}

void merge_host(struct cursor *in, struct recording *recording, struct host_analysis *host)
{
    struct host_info *info = &host->info;
    VEC_EACH (file, &info->host->files)
        recording->files.items[*file].damaged_bytes = cursor_unsigned(in);
    GET_VEC(in, &info->sensors); /* concluded, and so without histograms */
    VEC_EACH (sensor, &info->sensors) {
        size_t container = cursor_unsigned(in);
        sensor->container = container ? &info->sensors.items[container - 1] : NULL;
        sensor->shared = (span_vec){0};
        GET_VEC(in, &sensor->shared);
    }
    GET_VEC(in, &host->counted);
    GET_VEC(in, &host->domains);
    GET_VEC(in, &host->fits);
    GET_VEC(in, &host->processes);
    /* Those that only their launches told of, the metadata records being damaged. */
    for (int64_t i = 0; info->processes.count < host->processes.count; i++)
        host_info_process(info, UINT32_MAX, i);
}
