#include "monitor/log/columns.h"

#include <math.h>

#include "monitor/tokens/figures.h"

#define BUFFER_PERIOD_NS (20 * NS_PER_MS)
#define FIELD_CHANNELS                                                                             \
    (CHANNELS(MEMORY_TEMP_C) | CHANNELS(LIMIT_MW) | CHANNELS(ENERGY_MJ) | CHANNELS(SM_MHZ) |       \
     CHANNELS(MEMORY_MHZ) | CHANNELS(BUSY_PERCENT))

const struct extra_field extra_fields[] = {
    {"memory-temp", CHANNELS(MEMORY_TEMP_C)},
    {"power-limit", CHANNELS(LIMIT_MW)},
    {"energy", CHANNELS(ENERGY_MJ)},
    {"clocks", CHANNELS(SM_MHZ) | CHANNELS(MEMORY_MHZ)},
    {"utilization", CHANNELS(BUSY_PERCENT)},
    {"utilisation", CHANNELS(BUSY_PERCENT)},
    {"all", FIELD_CHANNELS},
};
const size_t extra_field_count = COUNT_OF(extra_fields);

struct column_kind {
    const char *suffix;
    enum channel channel;
    int decimals;
    double (*value)(const struct monitor_state *state, const struct sensor_state *entry,
                    enum channel channel);
};

static double milli(const struct monitor_state *state, const struct sensor_state *entry,
                    enum channel channel)
{
    return state_value(state, entry, channel) / 1e3;
}

/* A counter-only sensor gives its mean power since the previous row. */
static double instant_w(const struct monitor_state *state, const struct sensor_state *entry,
                        enum channel channel)
{
    bool counts = entry->sensor->info.counter_is_best;
    return counts && !(entry->sensor->channels & CHANNELS(INSTANT_MW))
               ? entry->by_row.watts
               : milli(state, entry, channel);
}

static double any_w(const struct monitor_state *state, const struct sensor_state *entry,
                    enum channel channel)
{
    double watts = instant_w(state, entry, channel);
    return isnan(watts) ? milli(state, entry, CHANNEL_AVERAGE_MW) : watts;
}

#define DERIVED(name, expression)                                                                  \
    static double name(const struct monitor_state *state, const struct sensor_state *entry,        \
                       enum channel channel)                                                       \
    {                                                                                              \
        (void)state, (void)channel;                                                                \
        return expression;                                                                         \
    }

DERIVED(joules, entry->joules)
DERIVED(burst_mean_w, entry->burst.count ? entry->burst.sum_w / entry->burst.count : NAN)
DERIVED(burst_time_s, entry->burst.count ? entry->burst.sum_s / entry->burst.count : NAN)
DERIVED(burst_peak_w, entry->burst.count ? entry->burst.peak_w : NAN)

/* Plotting scripts find these by name and by position, so every GPU has them, even if empty. */
static const struct column_kind gpu_kinds[] = {
    {"power_instant_w", CHANNEL_INSTANT_MW, 3, instant_w},
    {"power_avg_w", CHANNEL_AVERAGE_MW, 3, milli},
    {"temp_c", CHANNEL_TEMP_C, 0, state_value},
};

static const struct column_kind other_kind = {"power_w", CHANNEL_INSTANT_MW, 3, any_w};

/* The peak is written only if a row spans several buffered samples. */
static const struct column_kind buffer_kinds[] = {
    {"buffered_w", CHANNEL_BUFFERED_MW, 3, burst_mean_w},
    {"buffered_sec", CHANNEL_BUFFERED_MW, 6, burst_time_s},
    {"buffered_peak_w", CHANNEL_BUFFERED_MW, 3, burst_peak_w},
};

static const struct column_kind extra_kinds[] = {
    {"memory_temp_c", CHANNEL_MEMORY_TEMP_C, 0, state_value},
    {"power_limit_w", CHANNEL_LIMIT_MW, 3, milli},
    {"energy_j", CHANNEL_ENERGY_MJ, 3, joules},
    {"sm_clock_mhz", CHANNEL_SM_MHZ, 0, state_value},
    {"memory_clock_mhz", CHANNEL_MEMORY_MHZ, 0, state_value},
    {"utilization_pct", CHANNEL_BUSY_PERCENT, 0, state_value},
};

struct column {
    const struct sensor_state *entry;
    const struct column_kind *kind;
};

struct columns {
    const struct monitor_state *state;
    VEC(struct column) list;
    /* Local time is formatted once a second. */
    int64_t wall_offset_ns, second;
    char second_text[32];
};

/* Adds a column for each kind whose channel is in `channels`. */
static void add_kinds(struct columns *columns, const struct sensor_state *entry,
                      const struct column_kind *kinds, size_t count, channel_set channels)
{
    for (size_t i = 0; i < count; i++)
        if (channels & CHANNEL_BIT(kinds[i].channel))
            VEC_PUSH(&columns->list, (struct column){entry, &kinds[i]});
}

static bool is_own_gpu(const struct sensor_state *entry)
{
    return sensor_is_gpu(&entry->sensor->info) && !entry->sensor->info.repeats;
}

struct columns *columns_create(const struct monitor_state *state, channel_set extras)
{
    struct columns *columns = new_array(1, sizeof *columns);
    columns->state = state;
    columns->wall_offset_ns = clock_wall_offset_ns();
    VEC_EACH (entry, &state->sensors)
        add_kinds(columns, entry, gpu_kinds, COUNT_OF(gpu_kinds), is_own_gpu(entry) ? ~0U : 0);
    VEC_EACH (entry, &state->sensors)
        add_kinds(columns, entry, &other_kind, 1, is_own_gpu(entry) ? 0 : ~0U);
    VEC_EACH (entry, &state->sensors)
        add_kinds(columns, entry, buffer_kinds,
                  COUNT_OF(buffer_kinds) - (state->interval_ns <= BUFFER_PERIOD_NS),
                  entry->sensor->channels);
    VEC_EACH (entry, &state->sensors)
        add_kinds(columns, entry, extra_kinds, COUNT_OF(extra_kinds),
                  extras & (entry->sensor->channels | CHANNELS(ENERGY_MJ)));
    return columns;
}

static void append_string(text_vec *text, const char *string)
{
    VEC_APPEND(text, string, strlen(string));
}

/* printf's %f would be most of the cost of a row. */
static void append_fixed(text_vec *text, int64_t units, int decimals, int min_digits)
{
    char digits[32], *first = digits + sizeof digits;
    int64_t left = llabs(units);
    for (int place = 0; left || place < min_digits; place++, left /= 10) {
        if (decimals && place == decimals)
            *--first = '.';
        *--first = (char)('0' + left % 10);
    }
    if (units < 0)
        *--first = '-';
    VEC_APPEND(text, first, (size_t)(digits + sizeof digits - first));
}

static void append_cell(text_vec *text, double value, int decimals)
{
    static const double scales[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6};
    double units = value * scales[decimals];
    append_string(text, ",");
    if (fabs(units) < 1e18)
        append_fixed(text, llround(units), decimals, decimals + 1);
}

static void append_timestamp(struct columns *columns, text_vec *text)
{
    int64_t now_ns = columns->state->now_ns;
    if ((now_ns + columns->wall_offset_ns) / NS_PER_S != columns->second) {
        /* Follows a step of the wall clock, but not the jitter of measuring it. */
        int64_t offset_ns = clock_wall_offset_ns();
        if (llabs(offset_ns - columns->wall_offset_ns) > NS_PER_MS)
            columns->wall_offset_ns = offset_ns;
        time_t second = columns->second = (now_ns + columns->wall_offset_ns) / NS_PER_S;
        struct tm local;
        strftime(columns->second_text, sizeof columns->second_text, "%Y-%m-%d %H:%M:%S.",
                 localtime_r(&second, &local));
    }
    append_string(text, columns->second_text);
    append_fixed(text, (now_ns + columns->wall_offset_ns) % NS_PER_S / NS_PER_MS, 0, 3);
}

void columns_append_header(const struct columns *columns, text_vec *text)
{
    append_string(text, "timestamp,elapsed_sec");
    VEC_EACH (column, &columns->list) {
        char *name = new_string(",%s_%s", column->entry->sensor->info.label, column->kind->suffix);
        /* A label may come from a file's name or a library's key. */
        for (char *odd = name + 1; (odd = strpbrk(odd, ",\"\r\n"));)
            *odd = '_';
        append_string(text, name);
        free(name);
    }
    if (columns->state->work)
        append_string(text, ",input_tokens,output_tokens,work_energy_j");
    append_string(text, "\n");
}

static void append_work(const struct work_ledger *ledger, text_vec *text)
{
    struct work_figures figures = work_figures_of(ledger);
    append_cell(text, ledger->up ? figures.input_tokens : NAN, 0);
    append_cell(text, ledger->up ? figures.output_tokens : NAN, 0);
    append_cell(text, ledger->up ? figures.total.joules : NAN, 3);
}

void columns_append_row(struct columns *columns, text_vec *text)
{
    const struct monitor_state *state = columns->state;
    append_timestamp(columns, text);
    append_cell(text, ns_to_s(state->now_ns - state->origin_ns), 6);
    VEC_EACH (column, &columns->list)
        append_cell(text, column->kind->value(state, column->entry, column->kind->channel),
                    column->kind->decimals);
    if (state->work)
        append_work(state->work, text);
    append_string(text, "\n");
}

void columns_free(struct columns *columns)
{
    VEC_FREE(&columns->list);
    free(columns);
}
