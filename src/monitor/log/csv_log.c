/* Logs CSV to a file or a pipe. However the run ends, the output ends with a whole row. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/stop_signal.h"
#include "monitor/log/columns.h"
#include "monitor/log/log.h"

#define STALL_TIMEOUT_NS NS_PER_S /* for a stalled reader, after a stop signal */

struct csv_log {
    int fd;
    bool is_regular;
    struct columns *columns;
    text_vec pending;
};

static bool back_up_existing(const struct log_file *file, struct error *error)
{
    struct stat status;
    if (lstat(file->path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return true;
    bool has_suffix = text_ends_with(file->path, csv_format.suffix);
    const char *suffix = has_suffix ? csv_format.suffix : "";
    char *stem = new_string("%.*s", (int)(strlen(file->path) - strlen(suffix)), file->path);
    char *backup = log_dated_path(stem, status.st_mtime, suffix);
    char *message = new_string("the earlier file is now %s", backup);
    if (rename(file->path, backup) == 0)
        file->options->tell(message);
    else
        error_set(error, "cannot keep the earlier %s as %s: %s; choose another name with -o",
                  file->path, backup, strerror(errno));
    free(stem);
    free(backup);
    free(message);
    return !error_is_set(error);
}

/* The size of the next write. A writable pipe accepts PIPE_BUF bytes without blocking. */
static size_t next_piece(const struct csv_log *csv, size_t done)
{
    size_t size = csv->pending.count - done;
    if (csv->is_regular || size <= PIPE_BUF)
        return size;
    const char *from = csv->pending.items + done, *line_end = memrchr(from, '\n', PIPE_BUF);
    return line_end ? (size_t)(line_end + 1 - from) : PIPE_BUF;
}

static bool await_writable(int fd)
{
    while (poll(&(struct pollfd){fd, POLLOUT, 0}, 1, 200) <= 0)
        if (stop_asked_ns() && clock_now_ns() - stop_asked_ns() > STALL_TIMEOUT_NS)
            return false;
    return true;
}

static bool fail(struct log_file *file, size_t done, struct error *error)
{
    const struct csv_log *csv = file->data;
    error_set(error,
              "cannot write %s: %s; the rows before are kept. Choose another place with -o, or "
              "bound the run with --rotate and --keep",
              csv->fd == STDOUT_FILENO ? "the output" : file->path, strerror(errno));
    const char *line_end = memrchr(csv->pending.items, '\n', done);
    off_t partial = csv->pending.items + done - (line_end ? line_end + 1 : csv->pending.items);
    if (csv->is_regular && partial) {
        int ignored = ftruncate(csv->fd, lseek(csv->fd, 0, SEEK_CUR) - partial);
        (void)ignored;
    }
    return false;
}

static bool csv_flush(struct log_file *file, struct error *error)
{
    struct csv_log *csv = file->data;
    for (size_t done = 0; done < csv->pending.count && !file->reader_closed;) {
        if (error_is_set(error))
            return false;
        if (!csv->is_regular && !await_writable(csv->fd)) {
            file->reader_closed = true;
            break;
        }
        ssize_t written = write(csv->fd, csv->pending.items + done, next_piece(csv, done));
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EPIPE)
            file->reader_closed = true;
        else if (errno != EINTR && errno != EAGAIN)
            return fail(file, done, error);
    }
    csv->pending.count = 0;
    return true;
}

static bool csv_close(struct log_file *file, int64_t end_ns, struct error *error)
{
    (void)end_ns;
    struct csv_log *csv = file->data;
    bool written = csv_flush(file, error);
    if (csv->fd != STDOUT_FILENO && close(csv->fd) != 0)
        written = error_set(error, "cannot finish %s: %s", file->path, strerror(errno));
    columns_free(csv->columns);
    VEC_FREE(&csv->pending);
    free(csv);
    return written;
}

static bool csv_open(struct log_file *file, struct error *error)
{
    int fd = STDOUT_FILENO;
    if (!text_equal(file->path, "-")) {
        if (!back_up_existing(file, error))
            return false;
        fd = open(file->path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    }
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_set(error, "cannot create %s: %s; choose another place with -o", file->path,
                         strerror(errno));
    struct csv_log *csv = file->data = new_array(1, sizeof *csv);
    *csv = (struct csv_log){fd, S_ISREG(status.st_mode),
                            columns_create(file->state, file->options->extras)};
    columns_append_header(csv->columns, &csv->pending);
    if (csv_flush(file, error))
        return true;
    csv_close(file, 0, error);
    return false;
}

static void csv_add_row(struct log_file *file)
{
    struct csv_log *csv = file->data;
    size_t before = csv->pending.count;
    columns_append_row(csv->columns, &csv->pending);
    file->bytes += (int64_t)(csv->pending.count - before);
}

static void csv_remove(const char *path)
{
    unlink(path);
}

const struct log_format csv_format = {
    .suffix = ".csv",
    .open = csv_open,
    .add_row = csv_add_row,
    .flush = csv_flush,
    .close = csv_close,
    .remove = csv_remove,
};
