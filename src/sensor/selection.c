#include "sensor/selection.h"

#include <ctype.h>

static const struct {
    const char *name, *backends[2];
} families[] = {
    {"rapl", {"powercap", "perf"}},
    {"nvidia", {"nvml", ""}},
    {"amd", {"amdsmi", "rocm-smi"}},
    {"intel", {"level-zero", ""}},
};

/* What labels begin with. */
static const char *const kinds[] = {"gpu", "cpu", "dram", "psys", "module", "node", "meter"};

string_vec selection_split(const char *selection)
{
    string_vec selectors = {0};
    for (const char *selector = selection ? selection : DEFAULT_SELECTOR;; selector++) {
        size_t length = strcspn(selector, ",");
        VEC_PUSH(&selectors, new_string("%.*s", (int)length, selector));
        selector += length;
        if (!*selector)
            return selectors;
    }
}

/* "cpu" begins "cpu0", and "cpu1" begins "cpu1_core" but not "cpu10". */
static bool begins_label(const char *stem, const char *label)
{
    size_t length = strlen(stem);
    if (!length || !text_starts_with(label, stem))
        return false;
    bool numbered = isdigit((unsigned char)stem[length - 1]);
    return !label[length] || label[length] == '_' ||
           (!numbered && isdigit((unsigned char)label[length]));
}

bool selector_is_label(const char *selector)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (begins_label(kinds[i], selector))
            return true;
    return false;
}

static bool has_family(const char *selector, const struct sensor_backend *backend)
{
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (text_equal(selector, families[i].name))
            return text_equal(backend->name, families[i].backends[0]) ||
                   text_equal(backend->name, families[i].backends[1]);
    return false;
}

bool selector_names_backend(const char *selector, const struct sensor_backend *backend)
{
    size_t length = strlen(backend->name);
    return text_starts_with(selector, backend->name) &&
           (!selector[length] || (selector[length] == ':' && backend->on_request));
}

bool selector_needs_backend(const char *selector, const struct sensor_backend *backend)
{
    return selector_names_backend(selector, backend) || has_family(selector, backend) ||
           (!backend->on_request &&
            (text_equal(selector, DEFAULT_SELECTOR) || selector_is_label(selector)));
}

bool selector_matches(const char *selector, const struct sensor *sensor)
{
    if (selector_names_backend(selector, sensor->backend))
        return true;
    return !sensor->info.repeats && selector_needs_backend(selector, sensor->backend) &&
           (!selector_is_label(selector) || begins_label(selector, sensor->info.label));
}
