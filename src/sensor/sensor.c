#include "sensor/sensor.h"

#include <stdarg.h>
#include <strings.h>

#include "base/os/debug_log.h"
#include "sensor/choice.h"

extern const struct sensor_backend nvml_backend, amdsmi_backend, rocm_smi_backend,
    level_zero_backend, powercap_backend, perf_backend, cray_backend, hwmon_backend,
    variorum_backend, papi_backend;

const struct sensor_backend *const sensor_backends[] = {
    &nvml_backend, &amdsmi_backend, &rocm_smi_backend, &level_zero_backend, &powercap_backend,
    &perf_backend, &cray_backend,   &hwmon_backend,    &variorum_backend,   &papi_backend,
};
const size_t sensor_backend_count = COUNT_OF(sensor_backends);

void set_text(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
}

bool discovery_has(const struct discovery *found, const char *id)
{
    VEC_EACH (sensor, &found->sensors)
        if (text_equal(sensor->info.id, id))
            return true;
    return false;
}

/* Back ends divide a CPU differently (by die, by socket, or not at all), so each scope is left to
 * one of them. So are GPUs, where one of the two cannot say which it measures. */
static bool overlaps(const struct sensor_info *a, const struct sensor_info *b)
{
    if (!sensor_has_scope(a, b->scope) || sensor_has_scope(a, SCOPE_OTHER))
        return false;
    if (sensor_is_gpu(a))
        return !a->pci[0] || !b->pci[0] || strcasecmp(a->pci, b->pci) == 0;
    bool is_numbered = sensor_has_scope(a, SCOPE_MODULE) || sensor_has_scope(a, SCOPE_MEMORY);
    return !is_numbered || text_equal(a->id, b->id);
}

/* GPUs are numbered on from those of the back ends before. */
static void label_gpu(struct sensor_info *info, const sensor_vec *sensors)
{
    unsigned long number = 0;
    VEC_EACH (other, sensors)
        if (sensor_is_gpu(&other->info) && !other->info.repeats)
            number = MAX(number, strtoul(other->info.label + strlen("gpu"), NULL, 10) + 1);
    SET_TEXT(info->label, "gpu%lu", number);
}

/* The sensor of an earlier back end that measures the same, or NULL. */
static const struct sensor_info *original_of(const struct sensor *sensor, const sensor_vec *sensors)
{
    VEC_EACH (other, sensors) {
        if (other->backend == sensor->backend)
            break;
        if (!other->info.repeats && overlaps(&other->info, &sensor->info))
            return &other->info;
    }
    return NULL;
}

struct discovery sensors_add_backend(const struct sensor_backend *backend, const char *choice,
                                     sensor_vec *sensors)
{
    struct discovery found = {.choice = choice};
    DEBUG_LOG("sensor", "%s: trying", backend->name);
    backend->discover(&found);
    VEC_EACH (sensor, &found.sensors) {
        struct sensor_info *info = &sensor->info;
        sensor->backend = backend;
        SET_TEXT(info->backend, "%s", backend->name);
        const struct sensor_info *original = original_of(sensor, sensors);
        info->repeats = original;
        if (!info->label[0] && original)
            SET_TEXT(info->label, "%s", info->pci[0] ? original->label : info->id);
        else if (!info->label[0])
            label_gpu(info, sensors);
        DEBUG_LOG("sensor", "%s: opened %s as %s", backend->name, info->id, info->label);
        VEC_PUSH(sensors, *sensor);
    }
    if (error_is_set(&found.obstacle))
        DEBUG_LOG("sensor", "%s: %s", backend->name, found.obstacle.message);
    VEC_FREE(&found.sensors);
    return found;
}

/* A sensor whose original was not chosen takes its place. The rest get names of their own. */
static void settle_repeats(sensor_vec *sensors)
{
    VEC_EACH (sensor, sensors) {
        struct sensor_info *info = &sensor->info, was = *info;
        if (!(info->repeats = original_of(sensor, sensors)))
            continue;
        SET_TEXT(info->id, "%s:%s", was.backend, was.id);
        SET_TEXT(info->label, "%s_%s", was.label, was.backend);
        info->pci[0] = '\0'; /* or launches might be joined to it */
    }
}

static void sensor_close(struct sensor *sensor)
{
    if (sensor->backend->close)
        sensor->backend->close(sensor);
    free(sensor->state);
}

static bool any_word(const string_vec *words, const struct sensor_backend *backend,
                     bool (*test)(const char *word, const struct sensor_backend *backend))
{
    VEC_EACH (word, words)
        if (test(*word, backend))
            return true;
    return false;
}

static void keep_chosen(sensor_vec *sensors, const string_vec *words)
{
    size_t kept = 0;
    VEC_EACH (sensor, sensors) {
        bool chosen = false;
        VEC_EACH (word, words)
            chosen |= word_matches(*word, sensor);
        if (chosen)
            sensors->items[kept++] = *sensor;
        else
            sensor_close(sensor);
    }
    sensors->count = kept;
}

static bool finds_any(const char *word, const sensor_vec *sensors)
{
    VEC_EACH (sensor, sensors)
        if (word_matches(word, sensor))
            return true;
    return false;
}

/* Why a word found nothing: a refusal if there was one, since that has a remedy. */
static char *explain_absence(const char *word, const struct discovery *outcomes)
{
    const struct discovery *cause = NULL;
    for (size_t i = 0; i < sensor_backend_count; i++) {
        const struct discovery *outcome = &outcomes[i];
        if (word_needs_backend(word, sensor_backends[i]) && error_is_set(&outcome->obstacle) &&
            (!cause || (outcome->refused && !cause->refused)))
            cause = outcome;
    }
    if (word_is_label(word) && (text_starts_with(word, "gpu") || !cause || !cause->refused))
        return new_string("this machine shows no sensor '%s'; see `ergtrace doctor`", word);
    return new_string("%s. For the other sources, see `ergtrace doctor`",
                      cause ? cause->obstacle.message : "each sensor repeats another");
}

static bool word_wants_all_of(const char *word, const struct sensor_backend *backend)
{
    return !word_is_label(word) && word_needs_backend(word, backend);
}

/* A refusal is news, since it has a remedy: once, and unless another back end reads the CPU. Other
 * obstacles are only where a back end that was named gave less than all. */
static void warn(const string_vec *words, const struct discovery *outcomes,
                 const sensor_vec *sensors, string_vec *warnings)
{
    VEC_EACH (word, words)
        if (!finds_any(*word, sensors))
            VEC_PUSH(warnings, explain_absence(*word, outcomes));
    bool told = warnings->count || finds_any("cpu", sensors);
    for (size_t i = 0; i < sensor_backend_count; i++) {
        const struct sensor_backend *backend = sensor_backends[i];
        if (!error_is_set(&outcomes[i].obstacle) || !any_word(words, backend, word_wants_all_of))
            continue;
        bool is_news = finds_any(backend->name, sensors)
                           ? outcomes[i].refused || any_word(words, backend, word_names_backend)
                           : outcomes[i].refused && !told;
        if (is_news)
            VEC_PUSH(warnings, copy_string(outcomes[i].obstacle.message));
        told |= is_news;
    }
}

void sensors_discover(const char *choice, sensor_vec *sensors, string_vec *warnings,
                      struct error *why_none)
{
    string_vec words = choice_words(choice);
    struct discovery *outcomes = new_array(sensor_backend_count, sizeof *outcomes);
    for (size_t i = 0; i < sensor_backend_count; i++)
        if (any_word(&words, sensor_backends[i], word_needs_backend))
            outcomes[i] = sensors_add_backend(sensor_backends[i], choice, sensors);
    keep_chosen(sensors, &words);
    settle_repeats(sensors);
    warn(&words, outcomes, sensors, warnings);
    if (!sensors->count)
        error_set(why_none, "%s", warnings->items[0]);
    free(outcomes);
    string_vec_free(&words);
}

void sensors_free(sensor_vec *sensors)
{
    VEC_EACH (sensor, sensors)
        sensor_close(sensor);
    VEC_FREE(sensors);
}
