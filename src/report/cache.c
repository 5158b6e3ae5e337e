#include "report/cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "report/registry.h"
#include "source_hash.h"
#include "table/notes.h"

static json_t *key_of(const struct recording *recording)
{
    /* The fingerprint covers no bulk data, so damage there shows only in the files' times. */
    int64_t changed_ns = 0;
    VEC_EACH (file, &recording->files)
        changed_ns = MAX(changed_ns, file->modified_ns);
    return json_sprintf(SOURCE_HASH " %" PRIx64 " %" PRId64, recording->fingerprint, changed_ns);
}

struct profile *cache_read(const struct recording *recording)
{
    char *path = new_string("%s/" CACHE_FILE_NAME, recording->folder);
    json_t *json = json_load_file(path, 0, NULL), *key = key_of(recording);
    bool fresh = json_equal(json_object_get(json, "key"), key);
    json_decref(key);
    free(path);
    if (!fresh) {
        json_decref(json);
        return NULL;
    }
    struct profile *profile = profile_from_json(json);
    for (size_t i = 0; stored_table_type(i); i++)
        profile_read_table(profile, stored_table_type(i));
    for (size_t i = 0; i < view_count; i++)
        if (views[i]->after_cache)
            views[i]->after_cache(profile);
    return profile;
}

static void drop_uncached_column(json_t *json, const struct view *view)
{
    const json_t *rows = json_object_get(json, view->tables[0]->name);
    for (size_t i = 0; view->uncached_column && i < json_array_size(rows); i++)
        json_object_del(json_array_get(rows, i), view->uncached_column);
}

void cache_write(const struct recording *recording, const struct profile *profile)
{
    json_t *json = profile_run_to_json(profile);
    json_object_set_new(json, "key", key_of(recording));
    json_add_table(json, notes_table(&profile->notes));
    for (size_t i = 0; stored_table_type(i); i++)
        json_add_table(json, profile_table(profile, stored_table_type(i)));
    for (size_t i = 0; i < view_count; i++)
        drop_uncached_column(json, views[i]);

    char *path = new_string("%s/" CACHE_FILE_NAME, recording->folder);
    char *temp_path = new_string("%s.%d", path, getpid());
    FILE *file = fopen(temp_path, "wxe");
    if (file) {
        bool written = json_dumpf(json, file, JSON_COMPACT) == 0;
        if (fclose(file) != 0 || !written || rename(temp_path, path) != 0)
            unlink(temp_path);
    }
    free(temp_path);
    free(path);
    json_decref(json);
}
