/* The files on disk behind one recorder's file. The recorder may delete a piece at any time, so a
 * reader holds pieces open, as far as its limit on descriptors allows. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

#define PIECE_OFFSET_BITS 40
#define PIECE_MAX_BYTES (UINT64_C(1) << PIECE_OFFSET_BITS)

struct open_piece {
    char *path;
    uint32_t number;
    int fd;          /* or -1 */
    int64_t from_ns; /* where the piece before it ends, or 0 */
    uint64_t size_bytes;
    int64_t modified_ns;
    bool had_successor; /* before its size was taken, which is therefore final */
};

typedef VEC(struct open_piece) open_piece_vec;

/* The one descriptor for files that are not held. A job can have more than a process may open. */
struct piece_cursor {
    int fd; /* or -1 */
    const char *path;
};

/* It stays the same when earlier pieces are deleted. */
static inline uint64_t piece_offset(uint32_t number, uint64_t offset_in_piece)
{
    return ((uint64_t)number << PIECE_OFFSET_BITS) + offset_in_piece;
}

/* With `may_skip`, a piece that has just been deleted is replaced by the next. */
bool open_pieces_begin(open_piece_vec *pieces, const char *path, bool may_skip,
                       struct error *error);
/* Returns false, and sets no error, if there is no next piece. */
bool open_pieces_add_next(open_piece_vec *pieces, struct error *error);
/* Like pread(). If a piece that was not held is gone, it ends the process with a message, since the
 * passes of an analysis would then disagree. */
ssize_t open_pieces_read(const open_piece_vec *pieces, struct piece_cursor *cursor, void *to,
                         size_t size, uint64_t offset);
void open_pieces_free(open_piece_vec *pieces);
void piece_cursor_close(struct piece_cursor *cursor);
