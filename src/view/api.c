#include "view/api.h"

#include <math.h>

#include "symbol/kernel_names.h"
#include "table/csv.h"
#include "view/cells.h"
#include "view/view.h"

#define NAME_WIDTH 44
#define MOST_NAMED 3

static const char *plural(int64_t count, const char *ending)
{
    return count == 1 ? "" : ending;
}

static void print_heading(FILE *out, const char *title, const struct api_table *table)
{
    fprintf(out, "\n%s | %lld host%s | %lld process%s | ", title, (long long)table->hosts,
            plural(table->hosts, "s"), (long long)table->processes, plural(table->processes, "es"));
    if (table->threads)
        fprintf(out, "%lld thread%s | ", (long long)table->threads, plural(table->threads, "s"));
    fprintf(out, "%lld device%s\n", (long long)table->devices, plural(table->devices, "s"));
}

static struct formatted format_bytes(double bytes)
{
    struct formatted whole = {""};
    snprintf(whole.text, sizeof whole.text, "%.0f B", bytes);
    return bytes < 999.5 ? whole : format_si(bytes, "B");
}

static void add_name(struct grid *grid, const char *name)
{
    char *shorter = name_shorten(name, NAME_WIDTH);
    grid_cell(grid, "%s", *shorter ? shorter : "(unnamed)");
    free(shorter);
}

static void add_measures(struct grid *grid, enum api_table_id id, const struct api_row *row)
{
    bool of_bytes = id == API_TABLE_TRAFFIC;
    struct formatted (*format)(double) = of_bytes ? format_bytes : format_seconds;
    add_name(grid, row->tally.name);
    grid_cell(grid, "%s", format(of_bytes ? row->bytes : row->tally.seconds).text);
    grid_number(grid, 100 * row->share, 2, "%");
    add_count(grid, row->tally.calls);
    grid_cells(grid, format(row->average).text, format(row->min).text, format(row->max).text, NULL);
    add_count(grid, row->errors);
    grid_cell(grid, "%s", format_si(row->tally.joules, "J").text);
}

static void add_failure(struct grid *grid, enum api_table_id id, const struct api_row *row)
{
    (void)id;
    add_name(grid, row->tally.name);
    add_text(grid, row->result, NAME_WIDTH);
    add_count(grid, row->tally.calls);
}

static void add_unreleased(struct grid *grid, enum api_table_id id, const struct api_row *row)
{
    (void)id;
    add_name(grid, row->tally.name);
    add_count(grid, row->tally.calls);
    grid_cell(grid, "%s", format_bytes(row->bytes).text);
}

#define SPREAD "Calls", "Average", "Min", "Max", "Errors", "Energy"

static const struct layout {
    const char *title, *alignments, *headings[9];
    void (*add_row)(struct grid *grid, enum api_table_id id, const struct api_row *row);
} layouts[] = {
    [API_TABLE_CALLS] = {"API calls", "lrrrrrrrr", {"Name", "Time", "Time%", SPREAD}, add_measures},
    [API_TABLE_DEVICE] = {"Device profiling",
                          "lrrrrrrrr",
                          {"Name", "Time", "Time%", SPREAD},
                          add_measures},
    [API_TABLE_TRAFFIC] = {"Explicit memory traffic",
                           "lrrrrrrrr",
                           {"Name", "Byte", "Byte%", SPREAD},
                           add_measures},
    [API_TABLE_FAILURES] = {"Failed calls", "llr", {"Name", "Result", "Calls"}, add_failure},
    [API_TABLE_UNRELEASED] = {"Objects never released",
                              "lrr",
                              {"Created by", "Objects", "Device memory"},
                              add_unreleased},
};

static void print_table(FILE *out, enum api_table_id id, const struct api_table *table,
                        size_t max_rows)
{
    const struct layout *layout = &layouts[id];
    size_t columns = strlen(layout->alignments), shown = MIN(table->rows.count, max_rows);
    struct grid grid = {layout->alignments};
    for (size_t i = 0; i < columns; i++)
        grid_cell(&grid, "%s", layout->headings[i]);
    for (size_t i = 0; i < shown; i++)
        layout->add_row(&grid, id, &table->rows.items[i]);
    if (shown < table->rows.count) {
        grid_cell(&grid, "(%zu more)", table->rows.count - shown);
        for (size_t i = 1; i < columns; i++)
            grid_cell(&grid, "%s", "");
    }
    if (layout->add_row == add_measures) {
        print_heading(out, layout->title, table);
        layout->add_row(&grid, id, &table->total);
    } else {
        fprintf(out, "\n%s\n", layout->title);
    }
    grid_print(&grid, out);
}

static void print_waits(FILE *out, const struct api_table *waits, const struct api_table *calls)
{
    char *text = new_string(
        "%s, %.1f%% of the time in calls", format_seconds(waits->total.tally.seconds).text,
        100 * waits->total.tally.seconds / fmax(calls->total.tally.seconds, 1e-9));
    for (size_t i = 0; i < MIN(waits->rows.count, MOST_NAMED); i++) {
        const struct tally *tally = &waits->rows.items[i].tally;
        string_append(&text, "%s %s %s", i ? "," : ":", tally->name,
                      format_seconds(tally->seconds).text);
    }
    print_wrapped(out, "Time in synchronisation: ", text);
    free(text);
}

static void print_memory(FILE *out, const struct api_table *memory)
{
    const struct api_row *most = memory->rows.items;
    char *text = new_string("%s in %s%s", format_bytes(most->bytes).text, most->tally.name,
                            memory->rows.count > 1 ? ", the most of any process" : "");
    print_wrapped(out, "Device memory's high-water mark: ", text);
    free(text);
}

void api_print_text(FILE *out, const struct api_tables *tables, const struct profile *profile,
                    size_t max_rows)
{
    view_print_headline(out, profile);
    for (enum api_table_id id = 0; id < COUNT_OF(layouts); id++)
        if (tables->all[id].rows.count)
            print_table(out, id, &tables->all[id], max_rows);
    const struct api_table *waits = &tables->all[API_TABLE_WAITS],
                           *memory = &tables->all[API_TABLE_MEMORY];
    fputs(waits->rows.count || memory->rows.count ? "\n" : "", out);
    if (waits->rows.count)
        print_waits(out, waits, &tables->all[API_TABLE_CALLS]);
    if (memory->rows.count)
        print_memory(out, memory);
    fputs(profile->notes.count ? "\n" : "", out);
    view_print_notes(out, profile);
}

static struct table as_table(const struct api_row *rows, size_t count)
{
    return (struct table){"api", api_row_columns, rows, count, sizeof *rows};
}

void api_print_csv(FILE *out, const struct api_tables *tables)
{
    VEC(struct api_row) rows = {0};
    for (enum api_table_id id = 0; id < API_TABLE_COUNT; id++)
        VEC_EACH (row, &tables->all[id].rows)
            VEC_PUSH(&rows, *row);
    struct table table = as_table(rows.items, rows.count);
    csv_print_table(out, &table);
    VEC_FREE(&rows);
}

void api_print_json(FILE *out, const struct api_tables *tables, const struct profile *profile)
{
    json_t *json = profile_to_json(profile, 1U << TABLE_NOTES), *all = json_object();
    for (const struct api_table *table = tables->all; table < tables->all + API_TABLE_COUNT;
         table++) {
        struct table rows = as_table(table->rows.items, table->rows.count);
        json_t *one = fields_to_json(api_table_fields, table, json_object());
        json_object_set_new(one, "total",
                            fields_to_json(api_row_columns, &table->total, json_object()));
        json_object_set_new(one, "rows", table_to_json(&rows));
        json_object_set_new(all, table->name, one);
    }
    json_object_set_new(json, "lost_calls", json_integer(tables->lost_calls));
    json_object_set_new(json, "api", all);
    json_print_and_free(out, json, REPORT_DIGITS);
}
