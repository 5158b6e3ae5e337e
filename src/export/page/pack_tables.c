/* The report's own JSON, and the little more that the page needs to know of its rows. */
#include "base/clock.h"
#include "export/page/pack.h"
#include "export/slices.h"
#include "report/tables.h"
#include "symbol/kernel_names.h"

#define SHORT_NAME_WIDTH 72
#define LEGEND_NAME_WIDTH 42
#define SMALLEST_FRAME_SHARE 1e-4 /* of the energy */

json_t *pack_name(json_t *object, const char *name)
{
    char *shorter = name_shorten(name, SHORT_NAME_WIDTH);
    json_object_set_new(object, "name", json_text(name));
    json_object_set_new(object, "short", json_text(shorter));
    free(shorter);
    return object;
}

static json_t *row_at(const struct pack *pack, const char *table, size_t index)
{
    return json_array_get(json_object_get(pack->json, table), index);
}

static void extend_kernels(struct pack *pack, const struct profile *profile)
{
    for (size_t i = 0; i < profile->kernels.count; i++) {
        const struct kernel_row *kernel = &profile->kernels.items[i];
        json_t *row = pack_name(row_at(pack, "kernels", i), kernel->tally.name);
        json_object_set_new(row, "is_work", json_boolean(kernel_row_is_work(kernel)));
        char *brief = name_shorten(kernel->tally.name, LEGEND_NAME_WIDTH);
        json_object_set_new(row, "brief", json_text(brief));
        json_object_del(row, "symbol");
        free(brief);
    }
}

/* The label ties a process to its lanes. The bracketed rows have no host, and get none. */
static void extend_processes(struct pack *pack, const struct recording *recording,
                             const struct profile *profile)
{
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct process_row *process = &profile->processes.items[i];
        char *label = process_label(recording, process);
        json_object_set_new(row_at(pack, "processes", i), "label",
                            json_text(*process->host ? label : ""));
        free(label);
    }
}

/* Without the frames that are too narrow to see. */
static json_t *tree_to_json(const struct profile *profile, const tree_row_vec *rows)
{
    json_t *frames = json_array();
    int64_t deepest = 0; /* that the next row can be, if its parent was kept */
    VEC_EACH (row, rows) {
        if (row->depth > deepest)
            continue;
        bool kept = row->tally.joules > SMALLEST_FRAME_SHARE * profile->run.joules;
        deepest = row->depth + kept;
        if (!kept)
            continue;
        json_t *frame =
            pack_name(fields_to_json(tree_columns, row, json_object()), row->tally.name);
        json_object_set_new(frame, "is_work", json_boolean(kind_is_work(row->kind)));
        json_object_del(frame, "path");
        json_array_append_new(frames, frame);
    }
    return frames;
}

/* Without the path to it, which the page's readers have no need to know. */
static json_t *folder_name(const struct recording *recording)
{
    char *path = realpath(recording->folder, NULL);
    json_t *name = json_text(basename(path ? path : recording->folder));
    free(path);
    return name;
}

void pack_tables(struct pack *pack, const struct export_job *job, const struct profile *profile)
{
    pack->json =
        profile_to_json(profile, 1U << TABLE_KERNELS | 1U << TABLE_GROUPS | 1U << TABLE_SENSORS |
                                     1U << TABLE_PROCESSES | 1U << TABLE_NOTES);
    extend_kernels(pack, profile);
    extend_processes(pack, job->recording, profile);
    size_t total_row = profile->sensors.count - 1;
    json_array_remove(json_object_get(pack->json, "sensors"), total_row);
    json_object_set_new(pack->json, "regions", tree_to_json(profile, &profile->regions));
    json_object_set_new(pack->json, "callpaths", tree_to_json(profile, &profile->callpaths));
    json_object_update_new(pack->json, json_pack("{ss so sf}", "version", ERGTRACE_VERSION,
                                                 "folder", folder_name(job->recording), "since_s",
                                                 ns_to_s(job->options->since_ns)));
}
