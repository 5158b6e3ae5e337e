#include "report/cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "attribute/live/range_cache.h"
#include "report/registry.h"
#include "source_hash.h"
#include "table/json_writer.h"
#include "table/notes.h"

static json_t *key_of(const struct recording *recording)
{
    /* The fingerprint covers no bulk data, so damage there shows only in the files' times. */
    int64_t changed_ns = 0;
    VEC_EACH (file, &recording->files)
        changed_ns = MAX(changed_ns, file->modified_ns);
    json_t *key = json_array();
    json_array_append_new(
        key, json_sprintf(SOURCE_HASH " %" PRIx64 " %" PRId64, recording->fingerprint, changed_ns));
    /* Notes name the copies that were left out. */
    VEC_EACH (copy, &recording->copies) {
        json_array_append_new(key, json_text(copy->name));
        json_array_append_new(key, json_text(copy->read_instead));
    }
    return key;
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

static const char *uncached_column(const struct table_type *type)
{
    for (size_t i = 0; i < view_count; i++)
        if (views[i]->tables[0] == type)
            return views[i]->uncached_column;
    return NULL;
}

static void write_profile(FILE *file, const struct recording *recording,
                          const struct profile *profile)
{
    struct json_writer writer = {file, .compact = true};
    json_writer_members(&writer, json_pack("{so}", "key", key_of(recording)));
    json_writer_members(&writer, profile_run_to_json(profile));
    json_writer_table(&writer, notes_table(&profile->notes), NULL);
    for (size_t i = 0; stored_table_type(i); i++)
        json_writer_table(&writer, profile_table(profile, stored_table_type(i)),
                          uncached_column(stored_table_type(i)));
    json_writer_end(&writer);
}

void cache_write(const struct recording *recording, const struct profile *profile)
{
    char *path = new_string("%s/" CACHE_FILE_NAME, recording->folder);
    char *temp_path = new_string("%s.%d", path, getpid());
    FILE *file = fopen(temp_path, "wxe");
    if (file) {
        write_profile(file, recording, profile);
        bool written = !ferror(file);
        if (fclose(file) != 0 || !written || rename(temp_path, path) != 0)
            unlink(temp_path);
    }
    free(temp_path);
    free(path);
    VEC_EACH (host, &recording->hosts)
        range_cache_delete(recording->folder, host->name);
}
