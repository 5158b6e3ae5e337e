#include "import/import.h"

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "import/align.h"
#include "import/assemble.h"
#include "import/importer.h"
#include "import/match.h"
#include "import/power_table.h"

/* The more particular a format, the earlier it is asked. */
static const struct importer *const importers[] = {
    &open_csv_importer,      &kokkos_folder_importer, &kineto_importer,
    &kokkos_events_importer, &given_columns_importer, &ptdaemon_importer,
    &pmt_importer,           &header_importer,        &headerless_importer};

char *import_find(const char *folder, const char *name)
{
    static const char *const suffixes[] = {"", ".gz"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char *path = new_string("%s%s%s%s", folder, text_ends_with(folder, "/") ? "" : "/", name,
                                suffixes[i]);
        if (access(path, F_OK) == 0)
            return path;
        free(path);
    }
    return NULL;
}

string_vec import_list(const char *folder)
{
    string_vec names = {0};
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, NULL, versionsort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            VEC_PUSH(&names, copy_string(entries[i]->d_name));
        free(entries[i]);
    }
    free(entries);
    return names;
}

json_t *import_object(const char *folder, const char *name, struct error *error)
{
    char *path = import_find(folder, name);
    if (!path)
        return json_object();
    struct stream stream;
    json_error_t problem = {0};
    json_t *json = stream_open(&stream, path, error) ? json_loadf(stream.file, 0, &problem) : NULL;
    if (!json)
        error_set(error, "%s:%d: %s; it must be JSON", path, problem.line, problem.text);
    else if (!json_is_object(json))
        error_set(error, "%s must hold one JSON object", path);
    stream_close(&stream);
    free(path);
    if (!error_is_set(error))
        return json;
    json_decref(json);
    return NULL;
}

/* Returns whether an importer took it. With `must`, it is an error if none does. */
static bool read_file(struct haul *haul, const char *path, bool must, struct error *error)
{
    struct stream stream;
    bool taken = false;
    stream_open(&stream, path, error);
    for (size_t i = 0; i < COUNT_OF(importers) && !taken && !error_is_set(error); i++) {
        stream_rewind(&stream);
        taken = importers[i]->read_file && importers[i]->read_file(haul, &stream, error);
        stream_check(&stream, error);
    }
    if (!taken && must && !error_is_set(error))
        power_table_explain(&stream, error);
    if (taken && stream.truncated)
        haul_note(haul, "%s is cut short; what it holds was read", path);
    stream_close(&stream);
    return taken && !error_is_set(error);
}

bool import_file(struct haul *haul, const char *path, struct error *error)
{
    return read_file(haul, path, true, error);
}

static bool has_type(const char *path, mode_t type)
{
    struct stat status;
    return stat(path, &status) == 0 && (status.st_mode & S_IFMT) == type;
}

/* Such as the rotated logs of a monitor, or the traces of several ranks. */
static bool read_loose_files(struct haul *haul, const char *folder, struct error *error)
{
    string_vec names = import_list(folder);
    size_t taken = 0;
    VEC_EACH (name, &names) {
        char *path = error_is_set(error) ? NULL : import_find(folder, *name);
        if (path && has_type(path, S_IFREG) && read_file(haul, path, false, error))
            taken++;
        else if (path)
            haul_note(haul, "%s is no log that ergtrace reads, and was passed over", path);
        free(path);
    }
    string_vec_free(&names);
    return !error_is_set(error) &&
           (taken ||
            error_set(error, "%s holds no log that ergtrace reads; see `ergtrace import --help`",
                      folder));
}

static bool read_path(struct haul *haul, const char *path, struct error *error)
{
    if (!has_type(path, S_IFDIR))
        return import_file(haul, path, error);
    for (size_t i = 0; i < COUNT_OF(importers) && !error_is_set(error); i++)
        if (importers[i]->read_folder && importers[i]->read_folder(haul, path, error))
            return true;
    return !error_is_set(error) && read_loose_files(haul, path, error);
}

static bool gather(struct haul *haul, char *const *paths, struct error *error)
{
    for (char *const *path = paths; *path; path++) {
        size_t first = haul->sources.count;
        if (!read_path(haul, *path, error))
            return false;
        bool exported = haul->sources.items[first]->metadata, filled = exported;
        for (size_t i = first; i < haul->sources.count; i++)
            filled |= period_exists(source_extent(haul->sources.items[i]));
        if (!filled)
            return error_set(error, "%s holds no power readings and no kernels", *path);
        if (exported && paths[1])
            return error_set(error, "%s is a whole recording that was exported; import it alone",
                             *path);
    }
    if (haul->sources.items[0]->metadata)
        return true;
    align_clocks(haul);
    match_sources(haul);
    align_check(haul);
    return true;
}

static char *joined(char *const *paths)
{
    char *text = copy_string(*paths);
    while (*++paths)
        string_append(&text, " %s", *paths);
    return text;
}

bool import_paths(char *const *paths, const struct given_settings *given, const char *folder,
                  struct import_outcome *outcome, struct error *error)
{
    struct haul haul;
    char *command = joined(paths), *kept_as = NULL;
    bool imported = haul_open(&haul, given, error) && gather(&haul, paths, error) &&
                    assemble_recording(&haul, command, folder, &kept_as, error);
    if (imported) {
        *outcome =
            (struct import_outcome){haul.launches.count, haul.samples.count, haul.notes, kept_as};
        haul.notes = (string_vec){0};
    }
    free(command);
    haul_close(&haul);
    return imported;
}
