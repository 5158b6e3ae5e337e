#include "diff/each/left_out.h"

#include "base/units.h"
#include "diff/each/each_diff.h"
#include "table/grid.h"

#define NAME_WIDTH 30

static const struct {
    const char *key, *heading;
} classes[INSTANCE_CLASS_COUNT] = {[INSTANCE_STEADY] = {"steady", "compared"},
                                   [INSTANCE_WARM_UP] = {"warm_up", "warm-up"},
                                   [INSTANCE_LONG] = {"long", "long"},
                                   [INSTANCE_SHORT] = {"short", "short"},
                                   [INSTANCE_LIGHT] = {"light_load", "light load"},
                                   [INSTANCE_INCOMPLETE] = {"incomplete", "incomplete"}};

static void add_class(struct grid *grid, struct instance_sums sums, bool has_energy)
{
    struct formatted count = format_count((uint64_t)sums.count);
    if (sums.count > 0 && has_energy && sums.joules > 0)
        grid_cell(grid, "%s (%s)", count.text, format_si(sums.joules, "J").text);
    else
        grid_cell(grid, "%s", sums.count > 0 ? count.text : "");
}

void left_out_print(FILE *out, const struct diff *diff)
{
    struct grid grid = {.alignments = "lrrrrrr"};
    grid_cell(&grid, "instances");
    const char *lead = "left out: ";
    for (size_t i = 0; i < INSTANCE_CLASS_COUNT; i++) {
        bool is_left_out = false;
        for (size_t run = 0; i != INSTANCE_STEADY && run < diff_run_count(diff); run++)
            is_left_out |= diff->each->runs[run].classes[i].count > 0;
        grid_cell(&grid, "%s%s", is_left_out ? lead : "", classes[i].heading);
        lead = is_left_out ? "" : lead;
    }
    for (size_t run = 0; run < diff_run_count(diff); run++) {
        char *name = text_printable(diff->faults[run].name);
        text_truncate(name, NAME_WIDTH, NAME_WIDTH - strlen("..."));
        grid_cell(&grid, "%s", name);
        free(name);
        for (size_t i = 0; i < INSTANCE_CLASS_COUNT; i++)
            add_class(&grid, diff->each->runs[run].classes[i], i != INSTANCE_INCOMPLETE);
    }
    fputc('\n', out);
    grid_print(&grid, out);
}

static json_t *run_to_json(const struct steady_profile *run)
{
    static const struct field fields[] = {FIELD_AS("instances", struct instance_sums, count),
                                          FIELD(struct instance_sums, joules),
                                          {0}};
    json_t *json = json_pack("{sf sf}", "since_s", ns_to_s(run->range.since_ns), "until_s",
                             ns_to_s(run->range.until_ns));
    for (size_t i = 0; i < INSTANCE_CLASS_COUNT; i++)
        json_object_set_new(json, classes[i].key,
                            fields_to_json(fields, &run->classes[i], json_object()));
    return json;
}

void left_out_add_json(json_t *json, const struct diff *diff)
{
    static const struct field fields[] = {
        FIELD(struct each_diff, region),
        FIELD(struct each_diff, drift_percent),
        FIELD_AS("work", struct each_diff, work.after),
        FIELD_AS("work_before", struct each_diff, work.before),
        FIELD_AS("between_seconds", struct each_diff, between_s.after),
        FIELD_AS("between_seconds_before", struct each_diff, between_s.before),
        FIELD_AS("joules_percent_with_outliers", struct each_diff, with_outliers.percent),
        FIELD_AS("joules_percent_by_counts", struct each_diff, by_counts.percent),
        {0}};
    const struct each_diff *each = diff->each;
    json_t *object = fields_to_json(fields, each, json_object()), *runs = json_array();
    for (size_t run = 0; run < diff_run_count(diff); run++)
        json_array_append_new(runs, run_to_json(&each->runs[run]));
    json_object_set_new(object, "unit", each->unit ? json_text(each->unit) : json_null());
    json_object_set_new(object, "runs", runs);
    json_object_set_new(json, "each", object);
}
