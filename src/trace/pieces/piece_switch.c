#include "trace/pieces/piece_switch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "base/os/write_fully.h"
#include "trace/pieces/piece_name.h"

/* A later recorder or the user may have moved the pieces, and the next one must join them. */
static char *current_path(int fd, const char *path)
{
    char link[32], target[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t length = readlink(link, target, sizeof target);
    const char *slash = length > 0 ? memrchr(target, '/', (size_t)length) : NULL;
    return slash ? new_string("%.*s/%s", (int)(slash - target), target, basename(path))
                 : copy_string(path);
}

static int create_piece(const char *path, const byte_vec *opening, int *fd)
{
    const char *name = basename(path);
    char *hidden = new_string("%.*s.%s.part", (int)(name - path), path, name);
    *fd = open(hidden, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    int cause = *fd < 0 ? errno : write_fully(*fd, opening->items, opening->count);
    if (!cause && rename(hidden, path) != 0)
        cause = errno;
    if (cause && *fd >= 0) {
        close(*fd);
        unlink(hidden);
    }
    free(hidden);
    return cause;
}

int piece_switch_run(const struct piece_switch *change, int *fd, char **path)
{
    char *current = current_path(*fd, *path), *next = piece_name(current, change->number);
    char *retired = piece_name(current, change->retired);
    int next_fd, cause = create_piece(next, &change->opening, &next_fd);
    if (!cause) {
        /* A failure loses nothing: the new piece already says where this one ends. */
        write_fully(*fd, change->closing.items, change->closing.count);
        close(*fd);
        *fd = next_fd;
        free(*path);
        *path = copy_string(next);
    }
    /* On a full disk, this makes room for the next try. */
    bool is_full = (cause == ENOSPC || cause == EDQUOT) && change->retired + 1 < change->number;
    if (change->retired && (!cause || is_full))
        unlink(retired);
    free(current);
    free(next);
    free(retired);
    return cause;
}

void piece_switch_free(struct piece_switch *change)
{
    VEC_FREE(&change->opening);
    VEC_FREE(&change->closing);
}
