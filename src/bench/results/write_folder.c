#include "bench/results/write_folder.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "bench/results/tables.h"
#include "table/csv.h"

bool results_make_folder(const char *folder, struct error *error)
{
    char *inside = new_string("%s/.", folder);
    bool usable = (mkdir(folder, 0777) == 0 || errno == EEXIST) && access(inside, W_OK) == 0;
    if (!usable)
        error_set(error, "cannot write to the folder %s: %s; choose another", folder,
                  strerror(errno));
    free(inside);
    return usable;
}

void results_write_chart(const char *folder, const char *name, const struct chart *chart,
                         struct error *error)
{
    struct output output;
    if (output_open_in(&output, folder, name, error))
        chart_print(chart, output.file);
    output_close(&output, error);
}

void results_write_table(const char *folder, const char *name, const struct table *table,
                         struct error *error)
{
    struct output output;
    if (output_open_in(&output, folder, name, error))
        csv_print_table(output.file, table);
    output_close(&output, error);
}

static void write_json(const char *folder, const char *name, const struct results *results,
                       struct error *error)
{
    struct output output;
    if (output_open_in(&output, folder, name, error))
        results_print_json(output.file, results);
    output_close(&output, error);
}

void results_write(const char *folder, const struct results *results, struct error *error)
{
    write_json(folder, RESULTS_FILE, results, error);
    struct table rows = results_table(results, RESULTS_ROWS);
    results_write_table(folder, "results.csv", &rows, error);
    struct output output;
    if (output_open_in(&output, folder, "results.md", error))
        results_print_all(&(struct document){output.file, true}, results);
    output_close(&output, error);
}

char *results_write_backup(const char *folder, const struct results *results, struct error *error)
{
    for (unsigned number = 1;; number++) {
        char *path = new_string("%s/results-%u.json", folder, number);
        if (access(path, F_OK) != 0) {
            write_json(folder, strrchr(path, '/') + 1, results, error);
            return path;
        }
        free(path);
    }
}

void results_move_recording(const char *folder, const char *benchmark, const char *recording,
                            struct error *error)
{
    char *path = new_string("%s/%s.erg", folder, benchmark), *aside = NULL;
    for (unsigned number = 1; !aside || access(aside, F_OK) == 0; number++) {
        free(aside);
        aside = new_string("%s/%s-%u.erg", folder, benchmark, number);
    }
    if ((rename(path, aside) != 0 && errno != ENOENT) || rename(recording, path) != 0)
        error_set(error, "cannot move %s to %s: %s", recording, path, strerror(errno));
    free(aside);
    free(path);
}
