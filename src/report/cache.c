/* The finished tables, kept beside the recording. The key covers the recording's content
 * and this build's sources, so a better estimator never meets an old fit. Any failure here only
 * costs time. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "report/tables.h"
#include "source_hash.h"

static struct profile *read_cache(const char *path, const char *key)
{
    json_t *json = json_load_file(path, 0, NULL);
    const char *found = json_string_value(json_object_get(json, "key"));
    if (found && text_equal(found, key))
        return profile_from_json(json);
    json_decref(json);
    return NULL;
}

static void write_cache(const char *path, const char *key, const struct profile *profile)
{
    json_t *json = profile_to_json(profile, ~0U);
    json_object_set_new(json, "key", json_string(key));
    /* Paths would be most of the file. */
    const json_t *callpaths = json_object_get(json, "callpaths");
    for (size_t i = 0; i < json_array_size(callpaths); i++)
        json_object_del(json_array_get(callpaths, i), "path");
    char *draft = new_string("%s.%d", path, getpid());
    FILE *file = fopen(draft, "wxe");
    if (file) {
        bool written = json_dumpf(json, file, JSON_COMPACT) == 0;
        if (fclose(file) != 0 || !written || rename(draft, path) != 0)
            unlink(draft);
    }
    free(draft);
    json_decref(json);
}

/* Indexing reads no bulk, so damage to that shows only in the files' times. */
static int64_t latest_change_ns(const struct recording *recording)
{
    int64_t latest_ns = 0;
    VEC_EACH (file, &recording->files)
        latest_ns = MAX(latest_ns, file->modified_ns);
    return latest_ns;
}

struct profile *profile_load(struct recording *recording, const struct profile_options *options)
{
    /* A partial view is not worth the place of the whole one. */
    if (options->since_ns || options->until_ns || options->on_fitted || options->each ||
        options->calibration.model[0])
        return profile_build(recording, options);
    char *path = new_string("%s/" CACHE_FILE_NAME, recording->folder);
    char *key = new_string(SOURCE_HASH " %" PRIx64 " %" PRId64, recording->fingerprint,
                           latest_change_ns(recording));
    struct profile *profile = read_cache(path, key);
    if (!profile) {
        profile = profile_build(recording, options);
        if (profile->extent == PROFILE_WHOLE && !profile->provisional)
            write_cache(path, key, profile);
    }
    free(path);
    free(key);
    return profile;
}
