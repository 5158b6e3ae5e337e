/* Reads a recording: its metadata when it is opened, and its other chunks on demand. */
#pragma once

#include "base/error.h"
#include "trace/codec/activity_chunk.h"
#include "trace/codec/call_chunk.h"
#include "trace/codec/chunk.h"
#include "trace/codec/mark_chunk.h"
#include "trace/codec/sample_chunk.h"
#include "trace/metadata.h"

/* What one recorder wrote. */
struct trace_file {
    char *path;
    VEC(struct metadata) metadata; /* in the order written */
    struct recorder_metadata recorder;
    bool ended;               /* it has an end record */
    int64_t end_ns;           /* the time of the end record, or else of the last event */
    int64_t last_activity_ns; /* the latest end of any device work, or 0 */
    uint64_t size_bytes;
    int64_t modified_ns;
    uint64_t damaged_bytes; /* skipped so far, because a checksum or a decoder failed */
};

struct chunk_entry {
    struct chunk_header header;
    uint64_t payload_offset;
    uint32_t file;
    bool damaged;
};

/* The files that share a clock. */
struct trace_host {
    const char *name;
    VEC(uint32_t) files;
    VEC(struct chunk_entry) chunks; /* all but metadata chunks, sorted by their first time */
    int64_t begin_ns, end_ns;
};

struct recording {
    char *folder;
    VEC(struct trace_file) files;
    VEC(struct trace_host) hosts;
    uint64_t fingerprint; /* changes with the content */
    struct reader *reader;
};

struct recording *recording_open(const char *folder, struct error *error);
/* For opening only some of a recording's files. */
struct file_part {
    const char *name;
    uint64_t size_bytes; /* up to which to read; 0 for all */
};
struct recording *recording_open_files(const char *folder, const struct file_part *parts,
                                       size_t count, struct error *error);
void recording_close(struct recording *recording);

/* Each result is valid until the next read. A damaged chunk is counted and gives NULL. */
const series_vec *recording_read_samples(struct recording *recording, struct chunk_entry *chunk);
const struct activity_batch *recording_read_activities(struct recording *recording,
                                                       struct chunk_entry *chunk);
const struct mark_batch *recording_read_marks(struct recording *recording,
                                              struct chunk_entry *chunk);
const struct call_batch *recording_read_calls(struct recording *recording,
                                              struct chunk_entry *chunk);
const struct code_piece *recording_read_code(struct recording *recording,
                                             struct chunk_entry *chunk);

/* The offset from the host's monotonic clock to wall time, at the start. False if unknown. */
bool host_wall_offset(const struct recording *recording, const struct trace_host *host,
                      int64_t *offset_ns);

static inline bool host_has_marks(const struct trace_host *host)
{
    VEC_EACH (chunk, &host->chunks)
        if (chunk->header.type == CHUNK_MARKS)
            return true;
    return false;
}
