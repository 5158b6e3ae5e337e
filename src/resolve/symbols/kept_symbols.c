#include "resolve/symbols/kept_symbols.h"

#include "base/clock.h"
#include "trace/writer.h"

void kept_symbols_load(struct stack_resolver *resolver, const struct trace_file *file)
{
    VEC_EACH (meta, &file->metadata)
        if (meta->kind == METADATA_SYMBOL)
            stack_resolver_add_kept(resolver, meta->symbol.module, (uint64_t)meta->symbol.address,
                                    meta->symbol.frames);
}

static bool has_callpath(struct mark_type type)
{
    return type.kind == MARK_LAUNCH || type.kind == MARK_SAMPLE || type.kind == MARK_FORWARD ||
           (type.kind == MARK_BEGIN &&
            (type.region == REGION_OPENMP_PARALLEL || type.region == REGION_OPENMP_TARGET));
}

static bool is_overdue(struct symbol_keeper *keeper)
{
    keeper->timed_out |= keeper->deadline_ns && clock_now_ns() > keeper->deadline_ns;
    return keeper->timed_out;
}

struct pass {
    struct symbol_keeper *keeper;
    const struct trace_file *file;
    struct stack_resolver kept; /* what the file has already */
    struct intern paths, addresses;
    VEC(struct metadata) added;
};

static void on_address(void *context, const char *module, uint64_t address)
{
    struct pass *pass = context;
    struct symbol_keeper *keeper = pass->keeper;
    module = stack_resolver_intern(&pass->kept, module);
    size_t seen = intern_count(&pass->addresses);
    uint64_t key[] = {(uintptr_t)module, address};
    if (intern_bytes(&pass->addresses, key, sizeof key) < seen || is_overdue(keeper))
        return;
    keeper->addresses++;
    const char *old = stack_resolver_kept(&pass->kept, module, address);
    bool has_build_id = *module != '\t';
    if (old && !has_build_id)
        return; /* the file may have been rebuilt */
    const char *problem = NULL;
    char *frames = stack_resolver_describe(&keeper->disk, module, address, &problem);
    if (problem && !old) {
        keeper->missing++;
        intern_string(&keeper->disk.problems, problem);
    }
    /* A longer text comes from debug files that were installed since. */
    if (frames && (!old || strlen(frames) > strlen(old)))
        VEC_PUSH(&pass->added,
                 (struct metadata){METADATA_SYMBOL,
                                   .symbol = {pass->file->end_ns, module, (int64_t)address,
                                              stack_resolver_intern(&pass->kept, frames)}});
    free(frames);
}

static void scan_marks(struct pass *pass, const struct mark_batch *batch)
{
    VEC_EACH (site, &batch->sites) {
        size_t seen = intern_count(&pass->paths);
        if (has_callpath(site->type) && intern_string(&pass->paths, site->name) == seen)
            stack_each_address(site->name, on_address, pass);
    }
}

static bool append(const struct pass *pass, struct error *error)
{
    struct writer *writer = writer_append(VEC_LAST(&pass->file->pieces)->path, error);
    if (!writer)
        return false;
    VEC_EACH (meta, &pass->added)
        writer_add_metadata(writer, meta);
    pass->keeper->added += pass->added.count;
    return writer_close(writer, error);
}

bool kept_symbols_add(struct symbol_keeper *keeper, struct recording *recording, uint32_t file,
                      struct error *error)
{
    struct pass pass = {keeper, &recording->files.items[file]};
    kept_symbols_load(&pass.kept, pass.file);
    VEC_EACH (host, &recording->hosts)
        VEC_EACH (chunk, &host->chunks) {
            if (chunk->file != file || chunk->header.type != CHUNK_MARKS || is_overdue(keeper))
                continue;
            const struct mark_batch *batch = recording_read_marks(recording, chunk);
            if (batch)
                scan_marks(&pass, batch);
        }
    bool written = !pass.added.count || append(&pass, error);
    stack_resolver_free(&pass.kept);
    intern_free(&pass.paths);
    intern_free(&pass.addresses);
    VEC_FREE(&pass.added);
    return written;
}
