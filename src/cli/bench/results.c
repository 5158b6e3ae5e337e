/* The verbs under `bench` that read folders of results. */
#include "base/text.h"
#include "bench/results/compare.h"
#include "bench/results/database.h"
#include "cli/bench/verbs.h"
#include "table/csv.h"

static const char *database_name;

typedef VEC(struct results) results_vec;

static bool load_all(results_vec *all, char **folders, struct error *error)
{
    for (; *folders && !error_is_set(error); folders++) {
        VEC_EXTEND(all, all->count + 1);
        results_load(VEC_LAST(all), *folders, error);
    }
    return !error_is_set(error);
}

static int finish(results_vec *all, const struct error *error)
{
    VEC_EACH (results, all)
        results_free(results);
    VEC_FREE(all);
    return error_is_set(error) ? fail(error) : 0;
}

static void print_table(FILE *out, const struct comparison *comparison)
{
    comparison_print(&(struct document){out}, comparison);
}

static void print_csv(FILE *out, const struct comparison *comparison)
{
    struct table table = comparison_table(comparison);
    csv_print_table(out, &table);
}

static int run_compare(char **operands)
{
    static const struct {
        const char *name;
        void (*print)(FILE *out, const struct comparison *comparison);
    } formats[] = {{"table", print_table}, {"csv", print_csv}, {"json", comparison_print_json}};
    struct error error = {""};
    int format = CHOOSE("format", bench_options.format, formats, COUNT_OF(formats), &error);
    if (format < 0)
        return fail_usage(&compare_command, &error);
    results_vec all = {0};
    if (load_all(&all, operands, &error)) {
        struct comparison comparison = {all.items, operands, all.count};
        comparison_make(&comparison);
        formats[format].print(stdout, &comparison);
        if (bench_options.folder)
            comparison_write(bench_options.folder, &comparison, &error);
        VEC_FREE(&comparison.rows);
    }
    return finish(&all, &error);
}

const struct command compare_command = {
    .name = "bench compare",
    .summary = "Set folders of results side by side, as ratios to the first.",
    .usage = "FOLDER... [OPTION...]",
    .examples = "  ergtrace bench compare h100 h200\n"
                "  ergtrace bench compare reference node*/ --format csv\n",
    .details = "The table has the main figures, and CSV and JSON have all.\n",
    .options =
        (const struct option_spec[]){{"--output", 'o', OPTION_TEXT, &bench_options.folder, "FOLDER",
                                      "also write Markdown, CSV, JSON and a plot there", NULL},
                                     {"--format", 0, OPTION_TEXT, &bench_options.format, "FORMAT",
                                      "table (the default), csv or json", NULL},
                                     {0}},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_compare,
};

static int run_load(char **operands)
{
    static const struct {
        const char *name;
        bool (*transact)(const struct sql_transaction *transaction, struct error *error);
    } databases[] = {{"postgres", postgres_transact}, {"sqlite", sqlite_transact}};
    struct error error = {""};
    if (!bench_options.folder)
        error_set(&error, "say with -o which database to load");
    else if (!database_name)
        database_name = strstr(bench_options.folder, "://") || strchr(bench_options.folder, '=')
                            ? "postgres"
                            : "sqlite";
    int kind = bench_options.folder
                   ? CHOOSE("database", database_name, databases, COUNT_OF(databases), &error)
                   : -1;
    if (kind < 0)
        return fail_usage(&load_command, &error);
    results_vec all = {0};
    if (load_all(&all, operands, &error)) {
        struct results_batch batch = {all.items, operands, all.count, tell};
        databases[kind].transact(
            &(struct sql_transaction){bench_options.folder, results_load_into, &batch, tell},
            &error);
    }
    return finish(&all, &error);
}

const struct command load_command = {
    .name = "bench load",
    .summary = "Add folders of results to a database.",
    .usage = "FOLDER... -o DATABASE",
    .examples = "  ergtrace bench load node*/ -o postgresql://me@localhost/energy\n"
                "  ergtrace bench load h100 h200 -o runs.sqlite\n",
    .details = "They go into the tables bench_*, beside those of `ergtrace export`.\n",
    .options =
        (const struct option_spec[]){{"--output", 'o', OPTION_TEXT, &bench_options.folder,
                                      "DATABASE", "a libpq URI or connection string, or a file",
                                      NULL},
                                     {"--to", 0, OPTION_TEXT, &database_name, "KIND",
                                      "postgres (with :// or = in -o), or else sqlite", NULL},
                                     {0}},
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .run = run_load,
};
