#include <errno.h>

#include "bench/results/calibration.h"
#include "cli/command.h"
#include "cli/progress.h"
#include "cli/range.h"
#include "table/csv.h"
#include "view/api.h"
#include "view/view.h"

static struct profile_options options;
static const char *by = "kernel", *format_name = "table", *fit_path, *calibration_folder;
static size_t max_rows = SIZE_MAX;
static bool bottom_up;

static const struct option_spec option_specs[] = {
    {"--by", 0, OPTION_TEXT, &by, "VIEW",
     "kernel (the default), region, callpath, line, api, sensor, process or host", NULL},
    {"--each", 0, OPTION_TEXT, &options.each, "REGION", "list every instance of this region", NULL},
    {"--bottom-up", 0, OPTION_FLAG, &bottom_up, NULL,
     "turn a tree over: what spent energy, and below it its callers", NULL},
    {"--format", 0, OPTION_TEXT, &format_name, "FORMAT", "table (the default), csv or json", NULL},
    {"--top", 'n', OPTION_COUNT, &max_rows, "N", "in a table, show only the N largest rows", NULL},
    {"--since", 0, OPTION_DURATION, &options.since_ns, "TIME", "leave out the run up to this time",
     NULL},
    {"--until", 0, OPTION_END, &options.until_ns, "TIME", "leave out the run from this time on",
     NULL},
    {"--write-fit", 0, OPTION_TEXT, &fit_path, "FILE",
     "also write measured and fitted power, as CSV", NULL},
    {"--calibration", 0, OPTION_TEXT, &calibration_folder, "FOLDER",
     "use the sensor's response and the roofline that `bench -o` saved", NULL},
    {0},
};

static void print_table(const struct view *view, const struct profile *profile)
{
    view_print_table(stdout, view, profile, max_rows);
}

static void print_csv(const struct view *view, const struct profile *profile)
{
    struct table table = profile_table(profile, view->table);
    csv_print_table(stdout, &table);
    view_print_notes(stderr, profile);
}

static void print_json(const struct view *view, const struct profile *profile)
{
    view_print_json(stdout, view, profile);
}

static void print_api_table(const struct api_tables *tables, const struct profile *profile)
{
    api_print_text(stdout, tables, profile, max_rows);
}

static void print_api_csv(const struct api_tables *tables, const struct profile *profile)
{
    api_print_csv(stdout, tables);
    view_print_notes(stderr, profile);
}

static void print_api_json(const struct api_tables *tables, const struct profile *profile)
{
    api_print_json(stdout, tables, profile);
}

static const struct {
    const char *name;
    void (*print)(const struct view *view, const struct profile *profile);
    void (*print_api)(const struct api_tables *tables, const struct profile *profile);
} formats[] = {{"table", print_table, print_api_table},
               {"csv", print_csv, print_api_csv},
               {"json", print_json, print_api_json}};

static void write_fitted(void *file, const char *sensor, double t_s, double measured_w,
                         double fitted_w)
{
    csv_print_text(file, sensor);
    fprintf(file, ",%.6f,%.3f,%.3f\n", t_s, measured_w, fitted_w);
}

static struct profile *load(struct recording *recording, struct error *error)
{
    FILE *fit_file = fit_path ? fopen(fit_path, "we") : NULL;
    if (fit_path && !fit_file) {
        error_set(error, "cannot write %s: %s", fit_path, strerror(errno));
        return NULL;
    }
    if (fit_file) {
        fputs("sensor,seconds,measured_watts,fitted_watts\n", fit_file);
        options.on_fitted = write_fitted;
        options.context = fit_file;
    }
    static struct progress_line line;
    options.progress = progress_line_start(&line, "fitting");
    struct profile *profile = profile_load(recording, &options);
    progress_line_end(&line);
    if (fit_file && (ferror(fit_file) | fclose(fit_file)))
        error_set(error, "cannot write %s: %s", fit_path, strerror(errno));
    return profile;
}

static void print(const struct view *view, int format, struct profile *profile, struct error *error)
{
    bool empty = !profile_table(profile, view->table).row_count;
    if (empty && options.each) {
        error_set(error, "no region is called '%s'; `report --by region` lists them", options.each);
        return;
    }
    if (empty && view->lacking)
        profile_note(profile, "%s", view->lacking);
    if (bottom_up)
        profile_turn_over(profile,
                          view->table == TABLE_REGIONS ? &profile->regions : &profile->callpaths);
    formats[format].print(view, profile);
}

static void print_api(const struct view *view, int format, struct recording *recording,
                      struct profile *profile)
{
    struct api_tables tables;
    api_tables_build(&tables, recording, &options, profile);
    if (!tables.all[API_TABLE_CALLS].rows.count && !options.since_ns && !options.until_ns)
        profile_note(profile, "%s", view->lacking);
    formats[format].print_api(&tables, profile);
    api_tables_free(&tables);
}

static int run(char **operands)
{
    struct error error = {""};
    int view = CHOOSE("view", by, views, view_count, &error);
    int format = CHOOSE("format", format_name, formats, COUNT_OF(formats), &error);
    range_is_ordered(&options, &error);
    enum table_id table = view < 0 ? TABLE_COUNT : views[view].table;
    if (bottom_up && (options.each || (table != TABLE_REGIONS && table != TABLE_CALLPATHS)))
        error_set(&error, "--bottom-up goes with --by callpath or --by region");
    if (options.each && table != TABLE_KERNELS && table != TABLE_REGIONS)
        error_set(&error, "--each lists regions, so it cannot go with --by %s", by);
    if (view < 0 || format < 0 || error_is_set(&error))
        return fail_usage(&report_command, &error);
    if (calibration_folder && !saved_calibration(&options.calibration, calibration_folder, &error))
        return fail(&error);

    struct recording *recording = recording_open(*operands ? *operands : DEFAULT_RECORDING, &error);
    if (!recording)
        return fail(&error);
    struct profile *profile =
        range_is_inside(&options, recording, &error) ? load(recording, &error) : NULL;
    if (profile && table == TABLE_COUNT)
        print_api(&views[view], format, recording, profile);
    else if (profile)
        print(options.each ? &instance_view : &views[view], format, profile, &error);
    if (profile)
        profile_free(profile);
    recording_close(recording);
    return error_is_set(&error) ? fail(&error) : 0;
}

const struct command report_command = {
    .name = "report",
    .summary = "Show where a recording's energy went.",
    .usage = "[X.erg] [OPTION...]",
    .examples = "  ergtrace report\n"
                "  ergtrace report solver.erg --format csv > kernels.csv\n"
                "  ergtrace report --by region\n"
                "  ergtrace report --each step\n"
                "  ergtrace report --by callpath --bottom-up\n"
                "  ergtrace report --by api\n"
                "  ergtrace report --by sensor --since 30s\n",
    .details =
        "'+-' is a 95% interval. '~' marks kernels that cannot be told from others, whose energy\n"
        "is split by time. Rows in brackets hold the energy outside the program's kernels.\n",
    .options = option_specs,
    .max_operands = 1,
    .run = run,
};
