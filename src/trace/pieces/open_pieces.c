#include "trace/pieces/open_pieces.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "trace/pieces/piece_name.h"

#define MAX_SKIPPED 64 /* pieces that were deleted between the listing and the opening */

static bool may_hold(int fd)
{
    struct rlimit limit;
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)fd < limit.rlim_cur / 2;
}

static bool has_successor(const char *path)
{
    char *next = piece_name(path, piece_number(path) + 1);
    bool exists = access(next, F_OK) == 0;
    free(next);
    return exists;
}

/* Returns an errno, or 0. */
static int add(open_piece_vec *pieces, const char *path)
{
    uint32_t number = piece_number(path);
    struct open_piece piece = {.number = number, .fd = open(path, O_RDONLY | O_CLOEXEC)};
    if (piece.fd < 0)
        return errno;
    piece.had_successor = number && has_successor(path);
    struct stat status;
    int cause = fstat(piece.fd, &status) == 0 ? 0 : errno;
    if (cause || !number || !may_hold(piece.fd)) {
        close(piece.fd);
        piece.fd = -1;
    }
    if (cause)
        return cause;
    piece.path = copy_string(path);
    piece.size_bytes = (uint64_t)status.st_size;
    piece.modified_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
    VEC_PUSH(pieces, piece);
    return 0;
}

bool open_pieces_begin(open_piece_vec *pieces, const char *path, bool may_skip, struct error *error)
{
    int cause = add(pieces, path);
    uint32_t number = piece_number(path);
    for (uint32_t i = 1; cause == ENOENT && may_skip && number && i <= MAX_SKIPPED; i++) {
        char *next = piece_name(path, number + i);
        cause = add(pieces, next);
        free(next);
    }
    return !cause || error_set(error, "cannot read %s: %s", path, strerror(cause));
}

bool open_pieces_add_next(open_piece_vec *pieces, struct error *error)
{
    const struct open_piece *last = VEC_LAST(pieces);
    if (piece_number(last->path) != last->number)
        return false;
    char *next = piece_name(last->path, last->number + 1);
    int cause = add(pieces, next);
    if (cause && cause != ENOENT)
        error_set(error, "cannot read %s: %s", next, strerror(cause));
    free(next);
    return !cause;
}

void piece_cursor_close(struct piece_cursor *cursor)
{
    if (cursor->fd >= 0)
        close(cursor->fd);
    *cursor = (struct piece_cursor){-1};
}

static int descriptor_of(const struct open_piece *piece, struct piece_cursor *cursor)
{
    if (piece->fd >= 0)
        return piece->fd;
    if (cursor->fd < 0 || cursor->path != piece->path) {
        piece_cursor_close(cursor);
        *cursor = (struct piece_cursor){open(piece->path, O_RDONLY | O_CLOEXEC), piece->path};
    }
    return cursor->fd;
}

ssize_t open_pieces_read(const open_piece_vec *pieces, struct piece_cursor *cursor, void *to,
                         size_t size, uint64_t offset)
{
    uint64_t index = (offset >> PIECE_OFFSET_BITS) - pieces->items[0].number;
    const struct open_piece *piece = &pieces->items[MIN(index, pieces->count - 1)];
    int fd = descriptor_of(piece, cursor);
    ssize_t got =
        fd < 0 ? -1 : pread(fd, to, size, (off_t)(offset - piece_offset(piece->number, 0)));
    if (got >= 0 || !piece->number || (errno != ENOENT && errno != ESTALE))
        return got;
    fprintf(stderr, "ergtrace: %s was deleted while it was being read; try again, or read a copy\n",
            text_printable(piece->path));
    exit(1);
}

void open_pieces_free(open_piece_vec *pieces)
{
    VEC_EACH (piece, pieces) {
        if (piece->fd >= 0)
            close(piece->fd);
        free(piece->path);
    }
    VEC_FREE(pieces);
}
