#include <math.h>

#include "energy/kernel_groups.h"
#include "report/rows.h"
#include "symbol/kernel_names.h"

/* The order is worth a note among the first few, down to this share of the first one's energy. */
#define RANKED_KERNELS 3
#define RANKED_SHARE 0.2

static const char *const basis_names[] = {
    [BASIS_MEASURED] = "measured", [BASIS_FITTED] = "fitted", [BASIS_SPLIT] = "split"};

static const char *const state_rows[STATE_COUNT] = {
    [STATE_UNKNOWN] = IDLE_ROW,
    [STATE_CONTEXT] = "[idle with context]",
    [STATE_NO_CONTEXT] = "[idle without context]",
    [STATE_SHARED] = SHARED_ROW,
    [STATE_UNTRACED] = UNTRACED_ROW,
};

const char *basis_name(enum basis basis)
{
    return basis_names[basis];
}

int tally_compare(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    double a_joules = isnan(a->joules) ? -1 : a->joules,
           b_joules = isnan(b->joules) ? -1 : b->joules;
    if (a_joules != b_joules)
        return COMPARE(b_joules, a_joules);
    return a->seconds != b->seconds ? COMPARE(b->seconds, a->seconds) : strcmp(a->name, b->name);
}

static struct kernel_row blank_row(const char *name, const char *kind)
{
    return (struct kernel_row){
        {name, NAN, NAN, NAN}, NAN, NAN, NAN, NAN, "", "", kind, NAN, NAN, "", "", NAN, NAN, ""};
}

const char *kernel_kind_name(const struct kernel_count *count)
{
    switch (count->kind) {
    case ACTIVITY_COPY:
        return "copy";
    case ACTIVITY_MEMSET:
        return "memset";
    case ACTIVITY_PAUSE:
        return "dither";
    case ACTIVITY_HOST_KERNEL:
        return "host_kernel";
    default:
        return count->role == ROLE_WAITING ? "communication" : "kernel";
    }
}

static void describe_launches(struct profile *profile, struct kernel_row *row,
                              const struct kernel_count *count)
{
    const struct launch_config *config = &count->config;
    row->graph_calls = (double)count->graph_calls;
    if (count->bytes > 0)
        row->bytes = count->bytes;
    if (config->grid[0]) {
        row->grid =
            profile_text(profile, "%ux%ux%u", config->grid[0], config->grid[1], config->grid[2]);
        row->block =
            profile_text(profile, "%ux%ux%u", config->block[0], config->block[1], config->block[2]);
    }
    if (config->registers) {
        row->registers = config->registers;
        row->shared_bytes = config->shared_bytes;
    }
}

static struct kernel_row row_of(struct profile *profile, const struct analysis *analysis,
                                uint32_t kernel)
{
    const struct kernel_count *count = &analysis->kernels.items[kernel];
    const char *symbol = intern_key(&analysis->symbols, kernel);
    char *name = name_demangle(symbol);
    struct kernel_row row = blank_row(profile_text(profile, "%s", name), kernel_kind_name(count));
    free(name);
    row.symbol = profile_text(profile, "%s", symbol);
    row.tally.calls = (double)count->calls;
    row.tally.seconds = count->seconds;
    describe_launches(profile, &row, count);
    if (!ledger_knows(analysis->ledger, kernel))
        return row;

    struct estimate estimate = ledger_estimate(analysis->ledger, &kernel, 1);
    row.tally.joules = estimate.joules;
    row.joules_low = estimate.low_j;
    row.joules_high = estimate.high_j;
    row.dynamic_joules = estimate.dynamic_j;
    row.watts = estimate.joules / count->measured_s;
    /* A pause is known to draw next to nothing, whatever the readings can tell. */
    row.basis = basis_names[count->role == ROLE_PAUSE ? BASIS_FITTED : estimate.basis];
    return row;
}

static uint32_t kernel_of_row(const struct analysis *analysis, const struct kernel_row *row)
{
    return intern_find_string(&analysis->symbols, row->symbol);
}

static void add_group(struct profile *profile, const struct analysis *analysis,
                      const uint32_t *members, size_t count, const char *name)
{
    struct estimate estimate = ledger_estimate(analysis->ledger, members, count);
    struct group_row group = {
        {name, 0, 0, estimate.joules}, estimate.low_j, estimate.high_j, (int64_t)count, 0};
    for (size_t i = 0; i < count; i++) {
        const struct kernel_count *member = &analysis->kernels.items[members[i]];
        group.tally.calls += (double)member->calls;
        group.tally.seconds += member->seconds;
        group.graph_share += (double)member->graph_calls;
    }
    group.graph_share /= fmax(group.tally.calls, 1);
    VEC_PUSH(&profile->groups, group);
}

static void add_groups(struct profile *profile, const struct analysis *analysis)
{
    size_t most = profile->kernels.count, count = 0;
    uint32_t *kernels = new_array(most, sizeof *kernels), *groups = new_array(most, sizeof *groups);
    uint32_t *members = new_array(most, sizeof *members);
    size_t *rows = new_array(most, sizeof *rows);
    for (size_t i = 0; i < most; i++) {
        if (profile->kernels.items[i].basis != basis_names[BASIS_SPLIT])
            continue;
        rows[count] = i;
        kernels[count++] = kernel_of_row(analysis, &profile->kernels.items[i]);
    }
    uint32_t group_count = groups_find(analysis->ledger, kernels, count, groups);
    for (uint32_t group = 1; group <= group_count; group++) {
        const char *name = profile_text(profile, "g%u", group);
        size_t member_count = 0;
        for (size_t i = 0; i < count; i++) {
            if (groups[i] != group)
                continue;
            profile->kernels.items[rows[i]].group = name;
            members[member_count++] = kernels[i];
        }
        add_group(profile, analysis, members, member_count, name);
    }
    free(kernels);
    free(groups);
    free(members);
    free(rows);
}

static void note_undecided_order(struct profile *profile, const struct analysis *analysis)
{
    const struct kernel_row *rows = profile->kernels.items;
    for (size_t i = 0; i < RANKED_KERNELS && i + 1 < profile->kernels.count; i++) {
        if (isnan(rows[i + 1].tally.joules) ||
            rows[i].tally.joules < RANKED_SHARE * rows[0].tally.joules ||
            ledger_is_above(analysis->ledger, kernel_of_row(analysis, &rows[i]),
                            kernel_of_row(analysis, &rows[i + 1])))
            continue;
        char *first = name_shorten(rows[i].tally.name, 40),
             *second = name_shorten(rows[i + 1].tally.name, 40);
        profile_note(profile,
                     "the order of the top kernels is undecided from place %zu on: %s may "
                     "have spent more than %s",
                     i + 1, second, first);
        free(first);
        free(second);
        return;
    }
}

static void add_gaps(struct profile *profile, const struct analysis *analysis,
                     enum sensor_domain domain, enum device_state state, struct kernel_row row)
{
    row.tally.seconds = row.tally.joules = 0;
    VEC_EACH (host, &analysis->hosts) {
        double host_s = 0;
        for (size_t i = 0; i < host->fits.count; i++) {
            if (host->domains.items[i] != domain)
                continue;
            /* The host's sensors all see the same time. */
            double seconds = host->fits.items[i].idle_seconds[state];
            host_s = domain == DOMAIN_HOST ? fmax(host_s, seconds) : host_s + seconds;
            row.tally.joules += host->fits.items[i].idle_joules[state];
        }
        row.tally.seconds += host_s;
    }
    row.watts = row.tally.joules / row.tally.seconds;
    if (row.tally.seconds > 0)
        VEC_PUSH(&profile->kernels, row);
}

/* What a sensor of the whole node or module has beyond those of its parts. */
static void add_rest_of_node(struct profile *profile, const struct analysis *analysis)
{
    struct kernel_row row = blank_row("[rest of node]", "node");
    bool measured = false;
    row.tally.joules = profile->run.joules;
    VEC_EACH (host, &analysis->hosts)
        for (size_t i = 0; i < host->domains.count; i++) {
            const struct sensor_stats *sensor = &host->info.sensors.items[i];
            if (host->domains.items[i] != DOMAIN_NONE)
                row.tally.joules -= sensor->sources[sensor->best].joules;
            measured |= host->counted.items[i] && host->domains.items[i] == DOMAIN_NONE;
        }
    row.tally.seconds = profile->run.seconds;
    row.watts = row.tally.joules / row.tally.seconds;
    if (measured)
        VEC_PUSH(&profile->kernels, row);
}

void rows_add_kernels(struct profile *profile, const struct analysis *analysis)
{
    uint32_t dither = INTERN_ABSENT;
    for (uint32_t kernel = 0; kernel < analysis->kernels.count; kernel++) {
        const struct kernel_count *count = &analysis->kernels.items[kernel];
        if (count->calls == 0 && count->seconds == 0)
            continue; /* outside the range */
        if (count->role == ROLE_PAUSE)
            dither = kernel;
        else
            VEC_PUSH(&profile->kernels, row_of(profile, analysis, kernel));
    }
    VEC_SORT(&profile->kernels, tally_compare);
    add_groups(profile, analysis);
    note_undecided_order(profile, analysis);
    if (dither != INTERN_ABSENT)
        VEC_PUSH(&profile->kernels, row_of(profile, analysis, dither));
    for (enum device_state state = 0; state < STATE_COUNT; state++)
        add_gaps(profile, analysis, DOMAIN_DEVICE, state,
                 blank_row(state_rows[state], state == STATE_UNTRACED ? "untraced" : "idle"));
    add_gaps(profile, analysis, DOMAIN_HOST, STATE_UNKNOWN, blank_row(HOST_ROW, "host"));
    add_rest_of_node(profile, analysis);
}
