#include "import/formats/power_table/row_sensors.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"

static const char *cell_of(const struct layout *layout, const struct csv *csv,
                           enum column_role role)
{
    const char *cell = csv_cell(csv, layout->of_role[role]);
    return csv_means_missing(cell) ? "" : cell;
}

uint32_t row_sensors_identify(struct row_sensors *sensors, const struct layout *layout,
                              const struct csv *csv, size_t slot)
{
    sensors->key.count = 0;
    VEC_EXTEND(&sensors->key, sizeof slot);
    memcpy(sensors->key.items, &slot, sizeof slot);
    for (enum column_role role = COLUMN_INDEX; role <= layout_last_identity(layout); role++) {
        for (const char *c = csv_cell(csv, layout->of_role[role]); *c; c++)
            VEC_PUSH(&sensors->key, *c);
        VEC_PUSH(&sensors->key, '\0');
    }
    return intern_bytes(&sensors->rows, sensors->key.items, sensors->key.count);
}

/* Parses "3", "3.0", "card3" or "GPU 3". */
static int64_t index_in(const char *text)
{
    size_t letters = 0;
    while (isalpha((unsigned char)text[letters]) || text[letters] == ' ' || text[letters] == '_' ||
           text[letters] == ':')
        letters++;
    char *end;
    long index = strtol(text + letters, &end, 10);
    bool whole = end > text + letters && !end[strspn(end, ".,0")] && letters <= strlen("device ");
    return whole && index >= 0 && index < 10000 ? index : INDEX_UNKNOWN;
}

/* The index of the row's GPU. GPUs with no number are numbered in order of appearance.
 * INDEX_UNKNOWN if nothing identifies the GPU. */
static int64_t row_index(struct row_sensors *sensors, const struct layout *layout,
                         const struct csv *csv, size_t slot)
{
    const char *number = cell_of(layout, csv, COLUMN_INDEX);
    if (layout->interleave.count > 1)
        return (int64_t)slot;
    if (index_in(number) != INDEX_UNKNOWN)
        return index_in(number);
    char *name = new_string("%s%s%s%s", number, cell_of(layout, csv, COLUMN_UUID),
                            cell_of(layout, csv, COLUMN_PCI),
                            layout->model_identifies_gpu ? cell_of(layout, csv, COLUMN_MODEL) : "");
    int64_t index = *name ? (int64_t)intern_string(&sensors->gpus, name) : INDEX_UNKNOWN;
    free(name);
    return index;
}

static bool is_within_cpu(const char *scope)
{
    return text_equal(scope, SCOPE_CORE) || text_equal(scope, SCOPE_UNCORE);
}

/* Gives the label that `record` would. */
static void label_part(char *label, size_t size, const char *scope, int64_t index)
{
    bool in_cpu = is_within_cpu(scope);
    const char *stem = text_equal(scope, SCOPE_BOARD)               ? "gpu"
                       : in_cpu || text_equal(scope, SCOPE_PACKAGE) ? "cpu"
                                                                    : scope;
    if (text_equal(scope, SCOPE_NODE) || text_equal(scope, SCOPE_PLATFORM))
        snprintf(label, size, "%s%.0d", *scope == 'p' ? "psys" : scope, (int)MAX(index, 0));
    else
        snprintf(label, size, "%s%d%s%s", stem, (int)MAX(index, 0), in_cpu ? "_" : "",
                 in_cpu ? scope : "");
}

static void describe_gpu(struct sensor_info *info, const struct layout *layout,
                         const struct csv *csv)
{
    const char *tile = cell_of(layout, csv, COLUMN_TILE), *pci = cell_of(layout, csv, COLUMN_PCI);
    size_t length = strlen(info->label);
    if (*tile)
        snprintf(info->label + length, sizeof info->label - length, ".%s", tile);
    else
        snprintf(info->id, sizeof info->id, "%s", cell_of(layout, csv, COLUMN_UUID));
    snprintf(info->pci, sizeof info->pci, "%s", pci);
    snprintf(info->model, sizeof info->model, "%s", cell_of(layout, csv, COLUMN_MODEL));
}

static struct log_sensor describe(struct row_sensors *sensors, const struct layout *layout,
                                  const struct csv *csv, size_t slot, const struct column *column)
{
    const char *domain = cell_of(layout, csv, COLUMN_DOMAIN);
    const char *scope = column->scope ? column->scope
                        : *domain     ? column_scope(domain)
                                      : SCOPE_BOARD;
    struct sensor_info info = {0};
    snprintf(info.scope, sizeof info.scope, "%s", scope ? scope : SCOPE_OTHER);
    bool gpu = sensor_is_gpu(&info);
    bool of_row =
        column->index == INDEX_UNKNOWN && (gpu || *domain || sensor_has_scope(&info, SCOPE_MODULE));
    int64_t index = of_row ? row_index(sensors, layout, csv, slot) : column->index;
    if (*column->label)
        snprintf(info.label, sizeof info.label, "%s", column->label);
    else
        label_part(info.label, sizeof info.label, scope ? scope : domain, index);
    if (gpu || sensor_is_of_cpu(&info))
        label_part(info.parent, sizeof info.parent,
                   is_within_cpu(info.scope) ? SCOPE_PACKAGE : SCOPE_MODULE, index);
    if (gpu && of_row)
        describe_gpu(&info, layout, csv);
    return (struct log_sensor){info, index};
}

/* The log belongs to the first host that it names. Other hosts' sensors get their host's name as a
 * prefix. */
static uint32_t find_sensor(struct row_sensors *sensors, const char *host, struct log_sensor found)
{
    struct source *source = sensors->source;
    if (*host && !*source->host)
        source->host = import_intern(source->session, host);
    bool foreign = *host && !text_equal(host, source->host);
    char *name = new_string("%s%s%s", foreign ? host : "", foreign ? ":" : "", found.info.label);
    uint32_t sensor = intern_string(&sensors->names, name);
    snprintf(found.info.label, sizeof found.info.label, "%s", name);
    if (sensor == source->sensors.count)
        source_add_sensor(source, &found.info, found.index);
    free(name);
    return sensor;
}

uint32_t row_sensors_of(struct row_sensors *sensors, const struct layout *layout,
                        const struct csv *csv, size_t slot, uint32_t row, size_t column)
{
    size_t at = row * layout->columns.count + column;
    VEC_EXTEND(&sensors->known, at + 1);
    if (!sensors->known.items[at])
        sensors->known.items[at] =
            1 + find_sensor(sensors, cell_of(layout, csv, COLUMN_HOST),
                            describe(sensors, layout, csv, slot, &layout->columns.items[column]));
    return sensors->known.items[at] - 1;
}

void row_sensors_forget_columns(struct row_sensors *sensors)
{
    sensors->known.count = 0;
}

void row_sensors_free(struct row_sensors *sensors)
{
    intern_free(&sensors->names);
    intern_free(&sensors->gpus);
    intern_free(&sensors->rows);
    VEC_FREE(&sensors->key);
    VEC_FREE(&sensors->known);
}
