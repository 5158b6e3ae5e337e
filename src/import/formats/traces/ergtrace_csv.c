/* ergtrace's open CSV form, which docs/import-traces.md specifies: a folder with kernels.csv,
 * sensors.csv and meta.json. A folder written by `export` has one source for each recorder, with
 * that recorder's metadata. Otherwise each table is a source, so that one can be shifted alone. */
#include <ctype.h>
#include <libgen.h>

#include "base/struct_json.h"
#include "base/text.h"
#include "import/formats/traces/registry.h"
#include "import/text/csv_table.h"
#include "import/text/folder_files.h"

#define SENSOR_ID "imported"

struct open_csv {
    struct import_session *session;
    size_t first_source, source_count; /* those that the current table's rows go to */
    bool exported;
    char device[96], driver[80], dither_kernel[1024];
    double power_limit_w;
};

static bool read_meta(struct open_csv *form, const char *folder, struct error *error)
{
    static const struct field fields[] = {FIELD(struct open_csv, device),
                                          FIELD(struct open_csv, driver),
                                          FIELD(struct open_csv, dither_kernel),
                                          FIELD(struct open_csv, power_limit_w),
                                          {0}};
    json_t *meta = folder_read_json(folder, "meta.json", error);
    fields_from_json(fields, form, meta);
    const json_t *limit = json_object_get(meta, "power_limit_w");
    if (limit && !json_is_null(limit) && !(form->power_limit_w > 0))
        error_set(error, "%s/meta.json: power_limit_w must be a positive number, without quotes",
                  folder);
    const json_t *recorders = json_object_get(meta, "recorders");
    form->first_source = form->session->sources.count;
    form->source_count = json_array_size(recorders);
    form->exported = form->source_count > 0;
    for (size_t i = 0; i < form->source_count; i++) {
        struct source *source = import_add_source(form->session, folder);
        source->metadata = json_incref(json_array_get(recorders, i));
        source->names_devices = true;
    }
    json_decref(meta);
    return !error_is_set(error);
}

static struct source *source_of_row(const struct open_csv *form, struct csv_table *table,
                                    size_t column)
{
    int64_t recorder;
    if (!csv_table_count(table, column, &recorder) ||
        ((size_t)recorder >= form->source_count &&
         !csv_table_reject(table, column, "is not among meta.json's recorders")))
        return NULL;
    return form->session->sources.items[form->first_source + (size_t)recorder];
}

static bool read_time(struct csv_table *table, size_t column, int64_t *t_ns)
{
    return csv_table_integer(table, column, t_ns) &&
           (*t_ns >= 0 ||
            csv_table_reject(table, column, "is negative; count from an earlier origin"));
}

/* Strips the apostrophe that stops a spreadsheet from running the text as a formula. */
static const char *without_formula_guard(const char *text)
{
    char first = text[strspn(text, "'")];
    return text + (*text == '\'' && first && strchr("=+-@\t\r", first));
}

static bool parse_channel(const char *text, enum channel *channel)
{
    for (*channel = 0; *channel < CHANNEL_COUNT; ++*channel)
        if (csv_names_match(text, channel_name(*channel)))
            return true;
    return false;
}

static uint32_t sensor_named(const struct open_csv *form, struct source *source, const char *name)
{
    struct sensor_info info = {.scope = SCOPE_BOARD, .limit_w = form->power_limit_w};
    snprintf(info.id, sizeof info.id, "%s", *name ? name : SENSOR_ID);
    for (uint32_t i = 0; i < source->sensors.count; i++)
        if (text_equal(source->sensors.items[i].info.id, info.id))
            return i;
    bool numbered = text_starts_with(name, "gpu") && isdigit((unsigned char)name[3]);
    int64_t index = numbered ? strtol(name + 3, NULL, 10) : (int64_t)source->sensors.count;
    snprintf(info.label, sizeof info.label, "gpu%lld", (long long)index);
    memcpy(info.model, form->device, sizeof info.model);
    memcpy(info.driver, form->driver, sizeof info.driver);
    return source_add_sensor(source, &info, index);
}

static void finish_table(const struct open_csv *form, struct csv_table *table)
{
    if (table->cut_off)
        import_note(form->session, "the import skipped the cut-off last line of %s",
                    table->csv.stream->path);
    csv_table_close(table);
}

static void read_sensors(const struct open_csv *form, struct stream *stream, struct error *error)
{
    enum {
        CHANNEL,
        TIME,
        VALUE,
        SENSOR,
        RECORDER
    };
    struct csv_column columns[] = {{.name = "channel"},
                                   {.name = "t_ns"},
                                   {.name = "value"},
                                   {"sensor", .optional = true},
                                   {"recorder", .optional = true}};
    const size_t max_notes = form->session->notes.count + 5;
    struct csv_table table;
    csv_table_open(&table, stream, columns, COUNT_OF(columns), error);
    for (struct source *source;
         csv_table_next(&table) && (source = source_of_row(form, &table, RECORDER));) {
        enum channel channel;
        struct sample sample;
        bool known = parse_channel(csv_table_text(&table, CHANNEL), &channel);
        if (!known && form->session->notes.count < max_notes)
            import_note(form->session, "the import skipped the unknown channel %s",
                        csv_table_text(&table, CHANNEL));
        if (known && !csv_means_missing(csv_table_text(&table, VALUE)) &&
            read_time(&table, TIME, &sample.t_ns) &&
            csv_table_rounded(&table, VALUE, &sample.value))
            source_add_sample(
                source,
                sensor_named(form, source, without_formula_guard(csv_table_text(&table, SENSOR))),
                channel, sample);
    }
    finish_table(form, &table);
}

static enum activity_kind kind_of(const struct open_csv *form, const char *kind, const char *name)
{
    for (enum activity_kind i = 0; *kind && i < COUNT_OF(activity_kind_names); i++)
        if (csv_names_match(kind, activity_kind_names[i]))
            return i;
    if (form->dither_kernel[0] && text_equal(name, form->dither_kernel))
        return ACTIVITY_PAUSE;
    if (text_starts_with(name, "[memcpy"))
        return ACTIVITY_COPY;
    return text_equal(name, "[memset]") ? ACTIVITY_MEMSET : ACTIVITY_KERNEL;
}

static void read_size(struct csv_table *table, size_t column, uint32_t *size)
{
    int64_t value;
    csv_table_count(table, column, &value);
    *size = (uint32_t)CLAMP(value, 0, UINT32_MAX);
}

/* "132x1x1", or else the product from another column. */
static void read_extent(struct csv_table *table, size_t column, size_t product, uint32_t *extent)
{
    const char *text = csv_table_text(table, column);
    extent[1] = extent[2] = 1;
    if (!*text)
        read_size(table, product, extent);
    for (size_t i = 0; i < 3 && isdigit((unsigned char)*text); i++) {
        char *end;
        extent[i] = (uint32_t)strtoul(text, &end, 10);
        text = end + (*end == 'x');
    }
    if (*text)
        csv_table_reject(table, column, "is not written like 132x1x1");
}

enum kernel_column {
    START,
    END,
    NAME,
    STREAM,
    BLOCKS,
    THREADS,
    KIND,
    RECORDER,
    PROCESS,
    THREAD,
    DEVICE,
    FLAGS,
    GRID,
    BLOCK,
    REGISTERS,
    SHARED_BYTES,
    BYTES,
    CORRELATION,
    ANNOTATION,
    KERNEL_COLUMN_COUNT
};

static void read_launch(const struct open_csv *form, struct source *source, struct csv_table *table)
{
    struct site site = {.name = without_formula_guard(csv_table_text(table, NAME))};
    struct launch_config *config = &site.config;
    struct activity activity = {0};
    int64_t bytes, correlation;
    read_time(table, START, &activity.start_ns);
    read_time(table, END, &activity.end_ns);
    config->kind = kind_of(form, csv_table_text(table, KIND), site.name);
    if (source->metadata)
        read_size(table, PROCESS, &site.process);
    read_size(table, STREAM, &config->stream);
    read_size(table, THREAD, &config->thread);
    read_size(table, DEVICE, &config->device);
    read_size(table, FLAGS, &config->flags);
    read_size(table, REGISTERS, &config->registers);
    read_size(table, SHARED_BYTES, &config->shared_bytes);
    read_size(table, ANNOTATION, &config->annotation);
    read_extent(table, GRID, BLOCKS, config->grid);
    read_extent(table, BLOCK, THREADS, config->block);
    csv_table_count(table, BYTES, &bytes);
    csv_table_count(table, CORRELATION, &correlation);
    activity.bytes = (uint64_t)bytes;
    activity.correlation = (uint64_t)correlation;
    source_add_launch(source, site, activity);
}

static void read_kernels(const struct open_csv *form, struct stream *stream, struct error *error)
{
    static const char *const names[KERNEL_COLUMN_COUNT] = {
        "start_ns",  "end_ns",       "name",   "stream",      "blocks",    "threads", "kind",
        "recorder",  "process",      "thread", "device",      "flags",     "grid",    "block",
        "registers", "shared_bytes", "bytes",  "correlation", "annotation"};
    struct csv_column columns[KERNEL_COLUMN_COUNT];
    for (size_t i = 0; i < KERNEL_COLUMN_COUNT; i++)
        columns[i] = (struct csv_column){names[i], .optional = i > NAME};
    struct csv_table table;
    csv_table_open(&table, stream, columns, COUNT_OF(columns), error);
    for (struct source *source;
         csv_table_next(&table) && (source = source_of_row(form, &table, RECORDER));)
        read_launch(form, source, &table);
    finish_table(form, &table);
}

static void read_marks(const struct open_csv *form, struct stream *stream, struct error *error)
{
    enum {
        TIME,
        MARK_KIND,
        MARK_NAME,
        VALUE,
        REGION,
        VENUE,
        MARK_RECORDER,
        MARK_PROCESS,
        MARK_THREAD_ID
    };
    struct csv_column columns[] = {{.name = "t_ns"},     {.name = "kind"},    {.name = "name"},
                                   {.name = "value"},    {.name = "region"},  {.name = "venue"},
                                   {.name = "recorder"}, {.name = "process"}, {.name = "thread"}};
    struct csv_table table;
    csv_table_open(&table, stream, columns, COUNT_OF(columns), error);
    for (struct source *source;
         csv_table_next(&table) && (source = source_of_row(form, &table, MARK_RECORDER));) {
        struct mark_site site = {.name = without_formula_guard(csv_table_text(&table, MARK_NAME))};
        char *end;
        struct mark mark = {.value = strtoull(csv_table_text(&table, VALUE), &end, 10)};
        uint32_t kind, region, space;
        if (*end)
            csv_table_reject(&table, VALUE, "is not a number; write plain digits");
        read_size(&table, MARK_KIND, &kind);
        read_size(&table, REGION, &region);
        read_size(&table, VENUE, &space);
        read_size(&table, MARK_PROCESS, &site.process);
        read_size(&table, MARK_THREAD_ID, &site.thread);
        site.type = (struct mark_type){(uint8_t)kind, (uint8_t)region, (uint8_t)space};
        if (read_time(&table, TIME, &mark.t_ns))
            source_add_mark(source, site, mark);
    }
    finish_table(form, &table);
}

typedef void table_reader(const struct open_csv *form, struct stream *stream, struct error *error);

static void read_stream(struct open_csv *form, struct stream *stream, table_reader *read,
                        struct error *error)
{
    if (form->exported) {
        read(form, stream, error);
        return;
    }
    form->first_source = form->session->sources.count;
    form->source_count = 1;
    struct source *source = import_add_source(form->session, stream->path);
    source->names_devices = true;
    read(form, stream, error);
    if (range_exists(source_range(source)))
        source->base = timestamp_base_of(source_range(source).until_ns);
}

static void read_table(struct open_csv *form, const char *folder, const char *name,
                       table_reader *read, struct error *error)
{
    char *path = folder_find_file(folder, name);
    struct stream stream = {0};
    if (path && !error_is_set(error) && stream_open(&stream, path, error)) {
        read_stream(form, &stream, read, error);
        stream_check(&stream, error);
    }
    stream_close(&stream);
    free(path);
}

static bool holds(const char *folder, const char *name)
{
    char *path = folder_find_file(folder, name);
    bool found = path;
    free(path);
    return found;
}

/* Other tools write a kernels.csv too, so that name alone does not mark the form. Such a folder is
 * read file by file. */
bool import_open_csv(struct import_session *session, const char *folder, struct error *error)
{
    struct open_csv form = {.session = session};
    bool ours = holds(folder, "sensors.csv") ||
                (holds(folder, "kernels.csv") && holds(folder, "meta.json"));
    if (!ours || !read_meta(&form, folder, error))
        return false;
    read_table(&form, folder, "sensors.csv", read_sensors, error);
    read_table(&form, folder, "kernels.csv", read_kernels, error);
    if (form.exported)
        read_table(&form, folder, "marks.csv", read_marks, error);
    return !error_is_set(error);
}

static bool has_columns(struct stream *stream, const char *a, const char *b, const char *c)
{
    struct csv_column columns[] = {{.name = a}, {.name = b}, {.name = c}};
    struct csv_table table;
    struct error not_ours = {""};
    bool found = csv_table_open(&table, stream, columns, COUNT_OF(columns), &not_ours);
    csv_table_close(&table);
    return found;
}

/* One table of the form, given as a file. If it has its usual name, the meta.json beside it
 * applies. */
bool import_open_csv_table(struct import_session *session, struct stream *stream,
                           struct error *error)
{
    table_reader *read = has_columns(stream, "start_ns", "end_ns", "name") ? read_kernels
                         : has_columns(stream, "channel", "t_ns", "value") ? read_sensors
                                                                           : NULL;
    /* nsys's trace of NVTX ranges has the columns of kernels.csv too. */
    if (!read || nsys_is_other_report(stream, &(struct error){""}))
        return false;
    struct open_csv form = {.session = session};
    char *path = copy_string(stream->path);
    const char *name = strrchr(stream->path, '/') ? strrchr(stream->path, '/') + 1 : stream->path;
    const char *folder = dirname(path);
    bool in_folder = text_starts_with(name, "kernels.csv") || text_starts_with(name, "sensors.csv");
    if (in_folder && read_meta(&form, folder, error) && form.exported)
        error_set(error, "%s is part of a recording that was exported; import the folder %s",
                  stream->path, folder);
    if (!error_is_set(error))
        read_stream(&form, stream, read, error);
    free(path);
    return true;
}
