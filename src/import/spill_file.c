#include "import/spill_file.h"

#include "base/os/scratch.h"

bool spill_open(struct spill_file *spill, size_t record_bytes, struct error *error)
{
    *spill = (struct spill_file){scratch_file(error), record_bytes, 0};
    return spill->file;
}

void spill_add(struct spill_file *spill, struct spill_stream *stream, const void *record)
{
    if (!stream->count ||
        VEC_LAST(&stream->extents)->first + VEC_LAST(&stream->extents)->count != spill->count)
        VEC_PUSH(&stream->extents, (struct spill_extent){spill->count, 0});
    VEC_LAST(&stream->extents)->count++;
    stream->count++;
    spill->count++;
    fwrite_unlocked(record, spill->record_bytes, 1, spill->file);
}

bool spill_read(struct spill_file *spill, const struct spill_stream *stream,
                void (*on_record)(void *context, const void *record), void *context,
                struct error *error)
{
    void *record = new_array(1, spill->record_bytes);
    bool ok = !ferror(spill->file);
    VEC_EACH (run, &stream->extents) {
        ok = ok && fseeko(spill->file, (off_t)(run->first * spill->record_bytes), SEEK_SET) == 0;
        for (uint64_t i = 0; ok && i < run->count; i++) {
            ok = fread_unlocked(record, spill->record_bytes, 1, spill->file) == 1;
            if (ok)
                on_record(context, record);
        }
    }
    free(record);
    return ok || scratch_file_failed(error);
}

void spill_close(struct spill_file *spill)
{
    if (spill->file)
        fclose(spill->file);
}
