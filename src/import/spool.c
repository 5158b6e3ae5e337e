#include "import/spool.h"

#include <errno.h>

#include "base/os/scratch.h"

static bool no_room(struct error *error)
{
    return error_set(error, "cannot use a temporary file: %s; set TMPDIR to a folder with room",
                     strerror(errno));
}

FILE *spool_temporary_file(struct error *error)
{
    char *folder = scratch_create(error);
    if (!folder)
        return NULL;
    char *path = new_string("%s/spool", folder);
    FILE *file = fopen(path, "w+e");
    if (!file)
        no_room(error);
    free(path);
    scratch_remove(folder);
    return file;
}

bool spool_open(struct spool *spool, size_t record_bytes, struct error *error)
{
    *spool = (struct spool){spool_temporary_file(error), record_bytes, 0};
    return spool->file;
}

void spool_add(struct spool *spool, struct spool_share *share, const void *record)
{
    if (!share->count ||
        VEC_LAST(&share->runs)->first + VEC_LAST(&share->runs)->count != spool->count)
        VEC_PUSH(&share->runs, (struct spool_run){spool->count, 0});
    VEC_LAST(&share->runs)->count++;
    share->count++;
    spool->count++;
    fwrite_unlocked(record, spool->record_bytes, 1, spool->file);
}

bool spool_replay(struct spool *spool, const struct spool_share *share,
                  void (*take)(void *context, const void *record), void *context,
                  struct error *error)
{
    void *record = new_array(1, spool->record_bytes);
    bool sound = !ferror(spool->file);
    VEC_EACH (run, &share->runs) {
        sound =
            sound && fseeko(spool->file, (off_t)(run->first * spool->record_bytes), SEEK_SET) == 0;
        for (uint64_t i = 0; sound && i < run->count; i++) {
            sound = fread_unlocked(record, spool->record_bytes, 1, spool->file) == 1;
            if (sound)
                take(context, record);
        }
    }
    free(record);
    return sound || no_room(error);
}

void spool_close(struct spool *spool)
{
    if (spool->file)
        fclose(spool->file);
}
