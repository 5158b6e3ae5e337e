#include "import/text/folder_files.h"

#include <dirent.h>
#include <unistd.h>

#include "base/text.h"
#include "import/text/decoded_input.h"

char *folder_find_file(const char *folder, const char *name)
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

string_vec folder_list_files(const char *folder)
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

json_t *folder_read_json(const char *folder, const char *name, struct error *error)
{
    char *path = folder_find_file(folder, name);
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
