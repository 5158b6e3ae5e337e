/* Any PAPI event that holds energy or power, named as papi:EVENT or papi:EVENT@UNIT. */
#include <math.h>

#include "sensor/backends/papi/papi_abi.h"
#include "sensor/common/cpu_domain.h"
#include "sensor/common/energy_counter.h"
#include "sensor/common/vendor_library.h"
#include "sensor/selection.h"

#define PREFIX "papi:"
#define POLL_NS (20 * NS_PER_MS)
#define MAX_EVENTS 64
#define MAX_COMPONENTS 64

static struct {
    int (*option)(int, void *);
    int (*init)(int);
    const char *(*error_string)(int);
    int (*code_of)(const char *, int *);
    int (*describe)(int, struct pa_event *);
    int (*create_set)(int *);
    int (*add)(int, int);
    int (*start)(int);
    int (*read)(int, long long *);
} papi;

static const struct symbol symbols[] = {
    {"PAPI_get_opt", &papi.option},
    {"PAPI_library_init", &papi.init},
    {"PAPI_strerror", &papi.error_string},
    {"PAPI_event_name_to_code", &papi.code_of},
    {"PAPI_get_event_info", &papi.describe},
    {"PAPI_create_eventset", &papi.create_set},
    {"PAPI_add_event", &papi.add},
    {"PAPI_start", &papi.start},
    {"PAPI_read", &papi.read},
};

/* A component runs one set of events at a time. */
static struct event_set {
    int handle, count;
} sets[MAX_COMPONENTS];

struct event {
    const struct event_set *set;
    int position;
    bool is_real;
    double milli_per_tick;
    struct counter counter;
};

/* Events of the rapl component, whose names end in PACKAGE and the socket's number. */
static const struct {
    const char *name, *scope;
} rapl_events[] = {
    {"rapl:::PACKAGE_ENERGY:PACKAGE", SCOPE_PACKAGE},
    {"rapl:::PP0_ENERGY:PACKAGE", SCOPE_CORE},
    {"rapl:::PP1_ENERGY:PACKAGE", SCOPE_UNCORE},
    {"rapl:::DRAM_ENERGY:PACKAGE", SCOPE_DRAM},
};

static struct sensor_info describe_event(const char *name, size_t number)
{
    struct sensor_info info = {.scope = SCOPE_OTHER};
    SET_TEXT(info.id, "papi%zu", number);
    SET_TEXT(info.label, "papi%zu", number);
    for (size_t i = 0; i < COUNT_OF(rapl_events); i++)
        if (text_starts_with(name, rapl_events[i].name))
            info = cpu_domain(rapl_events[i].scope,
                              (int)strtol(name + strlen(rapl_events[i].name), NULL, 10), UNDIVIDED);
    SET_TEXT(info.model, "%s", name);
    return info;
}

/* Reads "uJ", "mW" or "15.3uJ". Returns the channel, or CHANNEL_COUNT. */
static enum channel parse_unit(const char *text, double *milli_per_tick)
{
    static const struct {
        char letter;
        double milli;
    } prefixes[] = {{'n', 1e-6}, {'u', 1e-3}, {'m', 1}, {'k', 1e6}};
    char *unit;
    double factor = strtod(text, &unit), milli = 1e3;
    factor = unit == text ? 1 : factor;
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        milli = *unit == prefixes[i].letter ? prefixes[i].milli : milli;
    unit += milli != 1e3;
    *milli_per_tick = factor * milli;
    if (!(factor > 0) || !isfinite(factor))
        return CHANNEL_COUNT;
    if (text_equal(unit, "J") || text_equal(unit, "Joules"))
        return CHANNEL_ENERGY_MJ;
    return text_equal(unit, "W") || text_equal(unit, "Watts") ? CHANNEL_INSTANT_MW : CHANNEL_COUNT;
}

static int join_set(struct event_set *set, int code)
{
    if (!set->count) {
        set->handle = PA_NO_SET;
        int status = papi.create_set(&set->handle);
        if (status != PA_OK)
            return status;
    }
    int status = papi.add(set->handle, code);
    set->count += status == PA_OK;
    return status;
}

static bool set_papi_error(struct discovery *found, const char *name, int status)
{
    const char *reason = papi.error_string(status);
    return error_set(&found->error,
                     "PAPI cannot count %s (%s); papi_native_avail lists the events, and "
                     "papi_component_avail says why a component is disabled",
                     name, reason ? reason : "no reason given");
}

static bool add_event(struct discovery *found, const char *name, const char *unit)
{
    struct pa_event info = {0};
    int code = 0, status = papi.code_of(name, &code);
    if (status != PA_OK || (status = papi.describe(code, &info)) != PA_OK)
        return set_papi_error(found, name, status);
    struct event_set *set = &sets[(unsigned)info.component % MAX_COMPONENTS];
    struct event event = {set, set->count, info.data_type == PA_DATATYPE_FP64};
    enum channel channel = parse_unit(unit ? unit : info.units, &event.milli_per_tick);
    if (channel == CHANNEL_COUNT)
        return error_set(
            &found->error,
            "the unit of %s, '%s', is not one of energy or power; give it as in " PREFIX
            "%s@uJ or @mW",
            name, unit ? unit : info.units, name);
    struct sensor sensor = {describe_event(name, found->sensors.count), CHANNEL_BIT(channel),
                            CHANNEL_BIT(channel), POLL_NS};
    if (discovery_has(found, sensor.info.id))
        return true;
    if (set->count == MAX_EVENTS)
        return error_set(&found->error, "name at most %d PAPI events", MAX_EVENTS);
    if ((status = join_set(set, code)) != PA_OK)
        return set_papi_error(found, name, status);
    sensor.info.counter_is_best = channel == CHANNEL_ENERGY_MJ;
    event.counter.mj_per_tick = 1;
    sensor.state = copy_array(&event, 1, sizeof event);
    VEC_PUSH(&found->sensors, sensor);
    return true;
}

static bool papi_start(struct error *error)
{
    void *library = library_anywhere("libpapi.so*", getenv("PAPI_DIR"), error);
    if (!library || symbols_load(library, symbols, COUNT_OF(symbols)))
        return error_set(error, "libpapi.so was not found; put its folder in LD_LIBRARY_PATH");
    /* PAPI_library_init() must be given the library's own version. */
    int version = (int)((unsigned)papi.option(PA_LIB_VERSION, NULL) & PA_VERSION_MASK);
    return papi.init(version) == version ||
           error_set(error, "PAPI did not start; check that papi_component_avail works here");
}

static void add_events(struct discovery *found, const string_vec *selectors)
{
    VEC_EACH (selector, selectors) {
        if (!text_starts_with(*selector, PREFIX))
            continue;
        char *unit = strrchr(*selector, '@');
        if (unit)
            *unit++ = '\0';
        add_event(found, *selector + strlen(PREFIX), unit);
    }
    for (const struct event_set *set = sets; set < sets + MAX_COMPONENTS; set++) {
        int status = set->count ? papi.start(set->handle) : PA_OK;
        if (status != PA_OK)
            set_papi_error(found, "these events", status);
    }
}

static void papi_discover(struct discovery *found)
{
    if (!found->selection || !strstr(found->selection, PREFIX)) {
        error_set(&found->error, "no PAPI event was named; try --sensors "
                                 "usual,papi:rapl:::PACKAGE_ENERGY:PACKAGE0");
        return;
    }
    string_vec selectors = selection_split(found->selection);
    struct muted muted = output_mute();
    if (papi_start(&found->error))
        add_events(found, &selectors);
    output_restore(muted);
    string_vec_free(&selectors);
}

static int64_t read_milli(const struct event *event)
{
    long long values[MAX_EVENTS];
    if (papi.read(event->set->handle, values) != PA_OK)
        return NO_VALUE;
    double ticks = (double)values[event->position];
    if (event->is_real)
        memcpy(&ticks, &values[event->position], sizeof ticks);
    double milli = ticks * event->milli_per_tick;
    return milli >= 0 && milli < 1e18 ? llround(milli) : NO_VALUE;
}

static void papi_read(struct sensor *sensor, channel_set wanted, const struct sample_sink *sink)
{
    struct event *event = sensor->state;
    int64_t milli = read_milli(event);
    if (wanted & CHANNELS(ENERGY_MJ))
        counter_put(&event->counter, milli, sink);
    else
        sink_put(sink, CHANNEL_INSTANT_MW, milli > 0 ? milli : NO_VALUE);
}

const struct sensor_backend papi_backend = {
    .name = "papi",
    .summary = "PAPI events, by name",
    .on_request = true,
    .discover = papi_discover,
    .read = papi_read,
};
