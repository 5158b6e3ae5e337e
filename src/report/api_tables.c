/* The first three tables are those of Argonne's iprof, with energy added. */
#include "report/api_tables.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "report/api_objects.h"
#include "resolve/stream.h"
#include "symbol/kernel_names.h"
#include "trace/chunk_walk.h"

#define ROW(member) FIELD(struct api_row, member)
#define TABLE(member) FIELD(struct api_table, member)

/* Scripts depend on these: add columns at the end, and never rename one. */
/* clang-format off */
const struct field api_row_columns[] = {
    TALLY_COLUMNS, ROW(table), ROW(interface), ROW(result), ROW(errors), ROW(bytes), ROW(share),
    ROW(average), ROW(min), ROW(max), {0}};
const struct field api_table_fields[] = {
    TABLE(hosts), TABLE(processes), TABLE(threads), TABLE(devices), {0}};
/* clang-format on */

static const char *const table_names[API_TABLE_COUNT] = {
    "calls", "device", "traffic", "failures", "unreleased", "waits", "memory"};

enum participant {
    HOST,
    PROCESS,
    THREAD,
    DEVICE,
};

/* Of a site, in each table; 0 until it has one there, and then the index plus 1. */
struct site_rows {
    struct call_label label;
    uint32_t process, thread;
    uint32_t rows[API_TABLE_COUNT];
};

struct pass {
    struct api_tables *tables;
    struct profile *profile;
    struct intern row_keys[API_TABLE_COUNT], participants, symbols;
    VEC(size_t) kernel_rows; /* by symbol */
    /* These are of the host that is being walked. */
    uint32_t host;
    struct host_info info;
    struct span range;
    struct intern site_keys;
    VEC(struct site_rows) sites;
    VEC(uint32_t) launch_rows; /* by the timeline's site, likewise plus 1 */
    struct objects objects;
};

static struct api_row blank_row(enum api_table_id id, const char *name)
{
    bool counts_errors = id == API_TABLE_CALLS || id == API_TABLE_FAILURES;
    return (struct api_row){{name, 0, 0, NAN},
                            table_names[id],
                            "",
                            "",
                            counts_errors ? 0 : NAN,
                            NAN,
                            NAN,
                            NAN,
                            NAN,
                            NAN};
}

static uint32_t row_of(struct pass *pass, enum api_table_id id, const char *interface,
                       const char *name, const char *result)
{
    struct api_table *table = &pass->tables->all[id];
    char *key = new_string("%s\t%s\t%s", interface, result, name);
    uint32_t index = intern_string(&pass->row_keys[id], key);
    free(key);
    if (index == table->rows.count) {
        VEC_PUSH(&table->rows, blank_row(id, profile_text(pass->profile, "%s", name)));
        VEC_LAST(&table->rows)->interface = profile_text(pass->profile, "%s", interface);
        VEC_LAST(&table->rows)->result = profile_text(pass->profile, "%s", result);
    }
    return index;
}

static void count_once(struct pass *pass, enum api_table_id id, enum participant kind,
                       uint64_t process, uint64_t which)
{
    struct api_table *table = &pass->tables->all[id];
    int64_t *counts[] = {&table->hosts, &table->processes, &table->threads, &table->devices};
    uint64_t key[] = {id, kind, pass->host, process, which};
    size_t known = intern_count(&pass->participants);
    *counts[kind] += intern_bytes(&pass->participants, key, sizeof key) == known;
}

static void count_thread(struct pass *pass, enum api_table_id id, uint32_t process, uint32_t thread)
{
    count_once(pass, id, HOST, 0, 0);
    count_once(pass, id, PROCESS, process, 0);
    if (thread)
        count_once(pass, id, THREAD, process, thread);
}

static void add_bytes(struct api_row *row, double bytes)
{
    row->bytes = fmax(row->bytes, 0) + bytes;
}

static void add_to_row(struct api_row *row, double seconds, double measure)
{
    row->tally.calls++;
    row->tally.seconds += seconds;
    row->min = fmin(row->min, measure);
    row->max = fmax(row->max, measure);
}

static void add_call(struct pass *pass, enum api_table_id id, struct site_rows *site,
                     const struct api_call *call)
{
    const struct call_label *label = &site->label;
    if (!site->rows[id]) {
        site->rows[id] = 1 + row_of(pass, id, label->interface, label->function,
                                    id == API_TABLE_FAILURES ? label->result : "");
        count_thread(pass, id, site->process, site->thread);
    }
    struct api_table *table = &pass->tables->all[id];
    struct api_row *row = &table->rows.items[site->rows[id] - 1];
    double seconds = ns_to_s(call->end_ns - call->start_ns);
    add_to_row(row, seconds, id == API_TABLE_TRAFFIC ? (double)call->bytes : seconds);
    row->errors += (label->flags & CALL_FAILED) != 0;
    if (id == API_TABLE_TRAFFIC)
        add_bytes(row, (double)call->bytes);
    if (!(label->flags & (CALL_NESTED | (id == API_TABLE_CALLS ? CALL_IN_CONSTRUCT : 0))))
        table->total.tally.seconds += seconds;
}

static void take_call(struct pass *pass, uint32_t id, const struct api_call *call)
{
    struct site_rows *site = &pass->sites.items[id];
    unsigned flags = site->label.flags;
    /* An object counts however early it was made. */
    if (!(flags & CALL_NESTED) && call->start_ns < pass->range.until_ns)
        objects_add(&pass->objects, site->process, id, flags, call);
    if (call->start_ns < pass->range.from_ns || call->start_ns >= pass->range.until_ns)
        return;
    add_call(pass, API_TABLE_CALLS, site, call);
    if (flags & CALL_FAILED)
        add_call(pass, API_TABLE_FAILURES, site, call);
    if (call->bytes && !(flags & CALL_NESTED))
        add_call(pass, API_TABLE_TRAFFIC, site, call);
    if (flags & CALL_WAITS && !(flags & CALL_NESTED))
        add_call(pass, API_TABLE_WAITS, site, call);
}

static void take_calls(void *context, uint32_t file, const struct call_batch *batch)
{
    struct pass *pass = context;
    uint32_t *ids = new_array(batch->sites.count, sizeof *ids);
    for (size_t i = 0; i < batch->sites.count; i++) {
        const struct call_site *site = &batch->sites.items[i];
        uint32_t process = host_info_process(&pass->info, file, site->process);
        char *key = new_string("%u %u %s", process, site->thread, site->text);
        ids[i] = intern_string(&pass->site_keys, key);
        if (ids[i] == pass->sites.count)
            VEC_PUSH(&pass->sites,
                     (struct site_rows){call_label_parse(site->text), process, site->thread});
        free(key);
    }
    VEC_EACH (item, &batch->calls)
        take_call(pass, ids[item->site], &item->call);
    free(ids);
}

static bool advance(void *pass, int64_t until_ns)
{
    objects_advance(&((struct pass *)pass)->objects, until_ns);
    return true;
}

static void add_objects(struct pass *pass)
{
    objects_advance(&pass->objects, INT64_MAX);
    struct api_table *unreleased = &pass->tables->all[API_TABLE_UNRELEASED];
    VEC_EACH (object, &pass->objects.all) {
        const struct site_rows *site = &pass->sites.items[object->site];
        if (!object->references)
            continue;
        uint32_t index =
            row_of(pass, API_TABLE_UNRELEASED, site->label.interface, site->label.function, "");
        count_thread(pass, API_TABLE_UNRELEASED, site->process, site->thread);
        add_to_row(&unreleased->rows.items[index], NAN, NAN);
        if (object->bytes)
            add_bytes(&unreleased->rows.items[index], (double)object->bytes);
    }
    for (uint32_t i = 0; i < pass->objects.memory.count; i++) {
        const struct process_info *process = &pass->info.processes.items[i];
        struct api_row row = blank_row(
            API_TABLE_MEMORY, profile_text(pass->profile, "%s (pid %lld on %s)", process->name,
                                           (long long)process->pid, pass->info.host->name));
        row.tally.calls = row.tally.seconds = NAN;
        row.bytes = pass->objects.memory.items[i].peak_bytes;
        if (row.bytes == 0)
            continue;
        VEC_PUSH(&pass->tables->all[API_TABLE_MEMORY].rows, row);
        count_thread(pass, API_TABLE_MEMORY, i, 0);
    }
}

static uint32_t device_row_of(struct pass *pass, const struct timeline_site *site)
{
    char *name = name_demangle(site->name);
    uint32_t index = row_of(pass, API_TABLE_DEVICE, "", name, "");
    free(name);
    uint32_t symbol = intern_find_string(&pass->symbols, site->name);
    if (symbol != INTERN_ABSENT)
        pass->tables->all[API_TABLE_DEVICE].rows.items[index].tally.joules =
            pass->profile->kernels.items[pass->kernel_rows.items[symbol]].tally.joules;

    /* Processes share a device where they share its sensor. */
    uint32_t sensor = host_info_device_sensor(&pass->info, site->process, site->config.device);
    bool on_host = site->config.kind == ACTIVITY_HOST_KERNEL;
    count_once(pass, API_TABLE_DEVICE, DEVICE,
               sensor == NO_SENSOR && !on_host ? site->process + 1 : 0,
               sensor == NO_SENSOR && !on_host ? site->config.device : sensor);
    return index;
}

static void take_launch(void *context, const struct timeline_launch *launch)
{
    struct pass *pass = context;
    const struct launch_config *config = &launch->site->config;
    const struct activity *activity = &launch->activity;
    bool is_host_loop = config->kind == ACTIVITY_HOST_KERNEL && config->device == UNKNOWN_DEVICE;
    if (config->kind == ACTIVITY_PAUSE || is_host_loop ||
        activity->start_ns < pass->range.from_ns || activity->start_ns >= pass->range.until_ns)
        return;
    VEC_EXTEND(&pass->launch_rows, (size_t)launch->site_id + 1);
    uint32_t *index = &pass->launch_rows.items[launch->site_id];
    if (!*index)
        *index = 1 + device_row_of(pass, launch->site);
    count_thread(pass, API_TABLE_DEVICE, launch->site->process,
                 config->thread ? config->thread : launch->origin.thread);
    struct api_table *table = &pass->tables->all[API_TABLE_DEVICE];
    bool timed = activity_is_timed(activity);
    double seconds = timed ? ns_to_s(activity->end_ns - activity->start_ns) : 0;
    add_to_row(&table->rows.items[*index - 1], seconds, timed ? seconds : NAN);
    table->total.tally.seconds += seconds;
    if (activity->bytes)
        add_bytes(&table->rows.items[*index - 1], (double)activity->bytes);
}

static void walk(struct pass *pass, struct recording *recording, struct trace_host *host,
                 const struct profile_options *options)
{
    pass->range = profile_span(host, options);
    host_info_build(&pass->info, recording, host, (struct span){host->begin_ns, host->end_ns});
    walk_host(recording, host,
              &(struct walker){.advance = advance, .context = pass, .calls = take_calls});
    add_objects(pass);
    struct places places = {0};
    timeline_walk(recording, host, &pass->info, &places,
                  &(struct timeline_client){.launch = take_launch, .context = pass});

    places_free(&places);
    host_info_free(&pass->info);
    objects_free(&pass->objects);
    pass->objects = (struct objects){0};
    intern_free(&pass->site_keys);
    VEC_EACH (site, &pass->sites)
        free(site->label.interface);
    VEC_FREE(&pass->sites);
    VEC_FREE(&pass->launch_rows);
}

static double weight_of(const struct api_row *row)
{
    bool of_bytes =
        isnan(row->tally.seconds) || text_equal(row->table, table_names[API_TABLE_TRAFFIC]);
    return of_bytes ? fmax(row->bytes, 0) : row->tally.seconds;
}

static int compare_rows(const void *left, const void *right)
{
    const struct api_row *a = left, *b = right;
    if (weight_of(a) != weight_of(b))
        return COMPARE(weight_of(b), weight_of(a));
    return a->tally.calls > b->tally.calls || a->tally.calls < b->tally.calls
               ? COMPARE(b->tally.calls, a->tally.calls)
               : strcmp(a->tally.name, b->tally.name);
}

static void conclude(struct api_table *table)
{
    struct api_row *total = &table->total;
    VEC_SORT(&table->rows, compare_rows);
    VEC_EACH (row, &table->rows) {
        total->tally.calls += row->tally.calls;
        total->errors += row->errors;
        if (!isnan(row->bytes))
            add_bytes(total, row->bytes);
        if (!isnan(row->tally.joules))
            total->tally.joules = fmax(total->tally.joules, 0) + row->tally.joules;
    }
    VEC_EACH (row, &table->rows)
        if (!isnan(row->min)) {
            row->share = weight_of(row) / weight_of(total);
            row->average = weight_of(row) / row->tally.calls;
        }
}

static void note_losses(struct api_tables *tables, const struct recording *recording,
                        struct profile *profile)
{
    VEC_EACH (file, &recording->files)
        VEC_EACH (meta, &file->metadata)
            if (meta->kind == METADATA_LOST_CALLS)
                tables->lost_calls =
                    MIN(tables->lost_calls + MAX(meta->lost_calls.count, 0), TIME_MAX_NS);
    if (!tables->lost_calls)
        return;
    profile->run.complete = false;
    profile_note(profile,
                 "%s calls were lost, and are in no table, because the recorder fell behind; give "
                 "it a free core, or trace less with --delay and --duration",
                 format_count((uint64_t)tables->lost_calls).text);
}

void api_tables_build(struct api_tables *tables, struct recording *recording,
                      const struct profile_options *options, struct profile *profile)
{
    struct pass pass = {tables, profile};
    *tables = (struct api_tables){0};
    for (enum api_table_id id = 0; id < API_TABLE_COUNT; id++)
        tables->all[id] = (struct api_table){table_names[id], .total = blank_row(id, "[total]")};
    tables->all[API_TABLE_UNRELEASED].total.tally.seconds = NAN;
    tables->all[API_TABLE_MEMORY].total.tally.seconds = NAN;
    for (size_t i = 0; i < profile->kernels.count; i++)
        if (kernel_row_is_work(&profile->kernels.items[i]) &&
            intern_string(&pass.symbols, profile->kernels.items[i].symbol) ==
                pass.kernel_rows.count)
            VEC_PUSH(&pass.kernel_rows, i);

    for (; pass.host < recording->hosts.count; pass.host++)
        walk(&pass, recording, &recording->hosts.items[pass.host], options);
    for (enum api_table_id id = 0; id < API_TABLE_COUNT; id++) {
        conclude(&tables->all[id]);
        intern_free(&pass.row_keys[id]);
        /* A call does not say which device it is for. */
        tables->all[id].devices = tables->all[API_TABLE_DEVICE].devices;
    }
    note_losses(tables, recording, profile);
    if (!profile->run.complete && tables->all[API_TABLE_UNRELEASED].rows.count)
        profile_note(
            profile,
            "objects that seem never to be released may have been, in what the recording lacks");
    intern_free(&pass.participants);
    intern_free(&pass.symbols);
    VEC_FREE(&pass.kernel_rows);
}

void api_tables_free(struct api_tables *tables)
{
    for (enum api_table_id id = 0; id < API_TABLE_COUNT; id++)
        VEC_FREE(&tables->all[id].rows);
}
