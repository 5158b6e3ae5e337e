/* ergtrace's open CSV form, which docs/import.md specifies. The columns and keys that a simple
 * reader needs come first; the rest lets `import` rebuild the recording. */
#include "table/csv.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "export/export.h"
#include "export/output.h"
#include "power/sensor_stats.h"
#include "trace/chunk_walk.h"

/* A range keeps one sample beyond each end, so that the energy up to that end is known. */
struct series_state {
    char *sensor_cell;
    struct sample before;
    bool has_before, finished;
};

struct pass {
    const struct export_job *job;
    const struct trace_host *host;
    FILE *kernels, *sensors, *marks;
    struct span range;
    struct intern sensor_ids;
    VEC(struct series_state) series; /* by sensor, then channel */
    char *pause_name;
};

/* `import` takes one apostrophe off what would be a formula without it. */
static char *cell_of(const char *text)
{
    char *cell = NULL, first = text[strspn(text, "'")];
    size_t size;
    FILE *out = open_memstream(&cell, &size);
    char *kept =
        new_string("%s%s", *text == '\'' && first && strchr("=+-@\t\r", first) ? "'" : "", text);
    csv_print_text(out, kept);
    fclose(out);
    free(kept);
    if (*cell != ' ' && !text_ends_with(cell, " "))
        return cell;
    char *quoted = new_string("\"%s\"", cell);
    free(cell);
    return quoted;
}

static void print_sample(const struct pass *pass, const struct series_state *series,
                         enum channel channel, struct sample sample)
{
    fprintf(pass->sensors, "%s,%" PRId64 ",%" PRId64 ",%s,%u\n", channel_name(channel), sample.t_ns,
            sample.value, series->sensor_cell, pass->host->files.items[0]);
}

static void take_samples(void *context, const char *sensor_id, enum channel channel,
                         const struct sample *samples, size_t count)
{
    struct pass *pass = context;
    size_t index = (size_t)intern_string(&pass->sensor_ids, sensor_id) * CHANNEL_COUNT + channel;
    VEC_EXTEND(&pass->series, index + 1);
    struct series_state *series = &pass->series.items[index];
    if (!series->sensor_cell)
        series->sensor_cell = cell_of(sensor_id);
    for (size_t i = 0; i < count && !series->finished; i++) {
        bool early = samples[i].t_ns < pass->range.from_ns;
        if (!early && series->has_before)
            print_sample(pass, series, channel, series->before);
        if (!early)
            print_sample(pass, series, channel, samples[i]);
        series->before = samples[i];
        series->has_before = early;
        series->finished = samples[i].t_ns >= pass->range.until_ns;
    }
}

/* The cells from `stream` to `shared_bytes`. */
static char *site_cells(const struct site *site, uint32_t file)
{
    static const char *const kinds[] = {"kernel", "copy", "memset", "pause", "host_kernel"};
    const struct launch_config *config = &site->config;
    const uint32_t *grid = config->grid, *block = config->block;
    char *name = cell_of(site->name);
    char *cells = new_string(
        "%u,%" PRIu64 ",%" PRIu64 ",%s,%s,%u,%u,%u,%u,%u,%ux%ux%u,%ux%ux%u,%u,%u", config->stream,
        (uint64_t)grid[0] * grid[1] * grid[2], (uint64_t)block[0] * block[1] * block[2], name,
        kinds[config->kind < COUNT_OF(kinds) ? config->kind : ACTIVITY_KERNEL], file, site->process,
        config->thread, config->device, config->flags, grid[0], grid[1], grid[2], block[0],
        block[1], block[2], config->registers, config->shared_bytes);
    free(name);
    return cells;
}

static void take_activities(void *context, uint32_t file, const struct activity_batch *batch)
{
    struct pass *pass = context;
    char **cells = new_array(batch->sites.count, sizeof *cells);
    VEC_EACH (site, &batch->sites) {
        cells[site - batch->sites.items] = site_cells(site, file);
        if (site->config.kind == ACTIVITY_PAUSE && !pass->pause_name)
            pass->pause_name = copy_string(site->name);
    }
    VEC_EACH (item, &batch->activities) {
        const struct activity *activity = &item->activity;
        if (activity->start_ns < pass->range.until_ns &&
            (activity->start_ns >= pass->range.from_ns || activity->end_ns > pass->range.from_ns))
            fprintf(pass->kernels, "%" PRId64 ",%" PRId64 ",%s,%" PRIu64 ",%" PRIu64 "\n",
                    MAX(activity->start_ns, pass->range.from_ns),
                    MIN(activity->end_ns, pass->range.until_ns), cells[item->site], activity->bytes,
                    activity->correlation);
    }
    string_vec_free(&(string_vec){cells, batch->sites.count});
}

/* All of them, whatever the range: a region may have begun long before it. */
static void take_marks(void *context, uint32_t file, const struct mark_batch *batch)
{
    const struct pass *pass = context;
    char **cells = new_array(batch->sites.count, sizeof *cells);
    VEC_EACH (site, &batch->sites) {
        char *name = cell_of(site->name);
        cells[site - batch->sites.items] =
            new_string("%u,%u,%u,%u,%u,%u,%s", site->type.kind, site->type.region, site->type.venue,
                       file, site->process, site->thread, name);
        free(name);
    }
    VEC_EACH (item, &batch->marks)
        fprintf(pass->marks, "%" PRId64 ",%s,%" PRIu64 "\n", item->mark.t_ns, cells[item->site],
                item->mark.value);
    string_vec_free(&(string_vec){cells, batch->sites.count});
}

static bool advance(void *context, int64_t complete_until_ns)
{
    const struct pass *pass = context;
    double done = ns_to_s(complete_until_ns - pass->host->begin_ns) /
                  (ns_to_s(pass->host->end_ns - pass->host->begin_ns) + 1e-9);
    progress_report(&pass->job->options->progress, CLAMP(done, 0, 1));
    return !ferror(pass->kernels) && !ferror(pass->sensors);
}

static void write_host(struct pass *pass, struct trace_host *host)
{
    pass->host = host;
    pass->range = profile_span(host, pass->job->options);
    walk_host(pass->job->recording, host,
              &(struct walker){take_samples, take_activities, advance, pass, take_marks});
    VEC_EACH (series, &pass->series)
        free(series->sensor_cell);
    VEC_FREE(&pass->series);
    intern_free(&pass->sensor_ids);
}

static json_t *metadata_of(const struct trace_file *file, struct span range)
{
    json_t *metadata = json_array();
    VEC_EACH (each, &file->metadata) {
        struct metadata meta = *each;
        if (meta.kind == METADATA_RECORDER || meta.kind == METADATA_END)
            meta.t_ns = CLAMP(meta.t_ns, range.from_ns, range.until_ns);
        json_array_append_new(metadata, metadata_to_json(&meta));
    }
    return metadata;
}

static void describe_device(json_t *meta, const struct recording *recording)
{
    static const struct field fields[] = {FIELD_AS("device", struct sensor_info, model),
                                          FIELD(struct sensor_info, driver),
                                          FIELD_AS("power_limit_w", struct sensor_info, limit_w),
                                          {0}};
    VEC_EACH (file, &recording->files)
        VEC_EACH (item, &file->metadata)
            if (item->kind == METADATA_SENSOR && !json_object_size(meta)) {
                fields_to_json(fields, &item->sensor.info, meta);
                if (!(item->sensor.info.limit_w > 0))
                    json_object_set_new(meta, "power_limit_w", json_null());
            }
}

static void write_meta(const struct pass *pass, FILE *out)
{
    const struct recording *recording = pass->job->recording;
    json_t *meta = json_object(), *recorders = json_array();
    describe_device(meta, recording);
    if (pass->pause_name)
        json_object_set_new(meta, "dither_kernel", json_text(pass->pause_name));
    for (size_t i = 0; i < recording->files.count; i++)
        json_array_append_new(recorders, json_array());
    VEC_EACH (host, &recording->hosts)
        VEC_EACH (file, &host->files)
            json_array_set_new(recorders, *file,
                               metadata_of(&recording->files.items[*file],
                                           profile_span(host, pass->job->options)));
    json_object_set_new(meta, "recorders", recorders);
    json_dumpf(meta, out, JSON_INDENT(1));
    fputc('\n', out);
    json_decref(meta);
}

static void write_files(const struct export_job *job, FILE *kernels, FILE *sensors, FILE *marks,
                        FILE *meta)
{
    fputs("start_ns,end_ns,stream,blocks,threads,name,kind,recorder,process,thread,device,flags,"
          "grid,block,registers,shared_bytes,bytes,correlation\n",
          kernels);
    fputs("channel,t_ns,value,sensor,recorder\n", sensors);
    fputs("t_ns,kind,region,venue,recorder,process,thread,name,value\n", marks);
    struct pass pass = {job, .kernels = kernels, .sensors = sensors, .marks = marks};
    VEC_EACH (host, &job->recording->hosts)
        write_host(&pass, host);
    write_meta(&pass, meta);
    free(pass.pause_name);
}

static bool write_folder(const struct export_job *job, struct error *error)
{
    static const char *const names[] = {"kernels.csv", "sensors.csv", "marks.csv", "meta.json"};
    if (text_equal(job->destination, "-"))
        return error_set(error, "--to csv writes a folder; for one table on stdout, use "
                                "`ergtrace report --format csv`");
    bool made = mkdir(job->destination, 0777) == 0;
    struct output outputs[COUNT_OF(names)] = {{0}};
    for (size_t i = 0; i < COUNT_OF(names) && !error_is_set(error); i++)
        output_open_in(&outputs[i], job->destination, names[i], error);
    if (!error_is_set(error))
        write_files(job, outputs[0].file, outputs[1].file, outputs[2].file, outputs[3].file);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        output_flush(&outputs[i], error);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        output_close(&outputs[i], error);
    if (made && error_is_set(error))
        rmdir(job->destination);
    return !error_is_set(error);
}

const struct exporter csv_exporter = {"csv", "-csv", write_folder, false};
