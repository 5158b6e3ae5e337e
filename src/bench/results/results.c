#include "bench/results/results.h"

#include <math.h>
#include <stdarg.h>

#include "base/text.h"

#define FORMAT_VERSION 1
#define KEPT_DIGITS 12

#define RUN(member) FIELD(struct bench_run, member)
#define ROW(member) FIELD(struct result, member)
#define MEASURED(member) FIELD_AS(#member, struct result, measured.member)
#define NOTE(member) FIELD(struct bench_note, member)
#define PLOT(member) FIELD(struct bench_plot, member)
#define DEVICE(member) FIELD(struct bench_device, member)

/* Scripts depend on these: add columns at the end, and never rename one. */
/* clang-format off */
static const struct field head_fields[] = {
    FIELD(struct results, host), FIELD(struct results, gpu), {0}};
static const struct field run_columns[] = {
    RUN(benchmark), RUN(command), RUN(version), RUN(started_unix_s), RUN(trial_s), RUN(rest_s),
    RUN(trim_percent), RUN(complete), {0}};
static const struct field row_columns[] = {
    ROW(benchmark), ROW(name), ROW(gpu), ROW(metric), ROW(unit), MEASURED(value), MEASURED(low),
    MEASURED(high), MEASURED(sd), MEASURED(repeats), {0}};
static const struct field note_columns[] = {NOTE(benchmark), NOTE(text), {0}};
static const struct field plot_columns[] = {PLOT(benchmark), PLOT(title), PLOT(file), {0}};
static const struct field device_columns[] = {
    DEVICE(label), DEVICE(model), DEVICE(id), DEVICE(pci), DEVICE(driver), DEVICE(limit_watts), {0}};

#define EACH_TABLE(DO)                                                                             \
    DO(RESULTS_RUNS, "runs", runs, run_columns)                                                    \
    DO(RESULTS_ROWS, "results", rows, row_columns)                                                 \
    DO(RESULTS_NOTES, "notes", notes, note_columns)                                                \
    DO(RESULTS_PLOTS, "plots", plots, plot_columns)                                                \
    DO(RESULTS_DEVICES, "devices", devices, device_columns)
/* clang-format on */

#define DESCRIBE(id, name, member, columns)                                                        \
    [id] = {name, columns, results->member.items, results->member.count,                           \
            sizeof *results->member.items},

struct table results_table(const struct results *results, enum results_table id)
{
    const struct table tables[RESULTS_TABLES] = {EACH_TABLE(DESCRIBE)};
    return tables[id];
}

json_t *results_to_json(const struct results *results)
{
    json_t *json =
        fields_to_json(head_fields, results, json_pack("{si}", "ergtrace_bench", FORMAT_VERSION));
    for (enum results_table id = 0; id < RESULTS_TABLES; id++) {
        struct table table = results_table(results, id);
        json_object_set_new(json, table.name, table_to_json(&table));
    }
    return json;
}

void results_print_json(FILE *out, const struct results *results)
{
    json_t *json = results_to_json(results);
    json_print_and_free(out, json, KEPT_DIGITS);
}

#define READ(id, name, member, columns)                                                            \
    VEC_EXTEND(&results->member, json_array_size(json_object_get(json, name)));                    \
    for (size_t i = 0; i < results->member.count; i++)                                             \
        fields_from_json(columns, &results->member.items[i],                                       \
                         json_array_get(json_object_get(json, name), i));

bool results_load(struct results *results, const char *path, struct error *error)
{
    char *file =
        text_ends_with(path, ".json") ? copy_string(path) : new_string("%s/" RESULTS_FILE, path);
    json_error_t cause;
    json_t *json = json_load_file(file, 0, &cause);
    *results = (struct results){.loaded = json};
    free(file);
    json_int_t version = json_integer_value(json_object_get(json, "ergtrace_bench"));
    if (version > FORMAT_VERSION)
        return error_set(error, "%s is from a later ergtrace; update this one", path);
    if (!json && json_error_code(&cause) != json_error_cannot_open_file)
        return error_set(
            error,
            "the results in %s are damaged (%s); move them away, or use an earlier results-N.json",
            path, cause.text);
    if (version < 1)
        return error_set(error, "%s holds no results (%s); `ergtrace bench -o FOLDER` makes them",
                         path, json ? "its JSON is another program's" : cause.text);
    fields_from_json(head_fields, results, json);
    EACH_TABLE(READ)
    return true;
}

#define FREE(id, name, member, columns) VEC_FREE(&results->member);

void results_free(struct results *results)
{
    EACH_TABLE(FREE)
    intern_free(&results->strings);
    json_decref(results->loaded);
}

const char *results_text(struct results *results, const char *format, ...)
{
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return intern_key(&results->strings, intern_string(&results->strings, text));
}

#define DROP_ROWS(vec)                                                                             \
    do {                                                                                           \
        size_t kept = 0;                                                                           \
        VEC_EACH (row, vec)                                                                        \
            if (!text_equal(row->benchmark, benchmark))                                            \
                (vec)->items[kept++] = *row;                                                       \
        (vec)->count = kept;                                                                       \
    } while (0)

void results_forget(struct results *results, const char *benchmark)
{
    DROP_ROWS(&results->runs);
    DROP_ROWS(&results->rows);
    DROP_ROWS(&results->notes);
    DROP_ROWS(&results->plots);
}

static bool agrees(const char *name, const char *wanted)
{
    return !wanted || text_equal(name, wanted);
}

const struct result *results_find(const struct results *results, struct result key)
{
    VEC_EACH (row, &results->rows)
        if (agrees(row->metric, key.metric) && agrees(row->name, key.name) &&
            agrees(row->benchmark, key.benchmark) && agrees(row->gpu, key.gpu) &&
            agrees(row->unit, key.unit))
            return row;
    return NULL;
}

double results_value(const struct results *results, struct result key)
{
    const struct result *row = results_find(results, key);
    return row ? row->measured.value : NAN;
}

const struct bench_device *results_device(const struct results *results, const char *label)
{
    VEC_EACH (device, &results->devices)
        if (text_equal(device->label, label))
            return device;
    return NULL;
}

char *device_describe(const struct bench_device *device)
{
    if (!device)
        return copy_string("no power sensor");
    char limit[48] = "";
    if (device->limit_watts > 0)
        snprintf(limit, sizeof limit, ", limit %.4g W", device->limit_watts);
    return new_string("%s%s%s%s", *device->model ? device->model : device->id, limit,
                      *device->driver ? ", driver " : "", device->driver);
}
