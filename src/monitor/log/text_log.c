/* Logs CSV or JSON lines to a file or a pipe. However the run ends, the output ends with a whole
 * row. */
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/os/stop_signal.h"
#include "monitor/log/columns.h"
#include "monitor/log/json_rows.h"
#include "monitor/log/log.h"

#define STALL_TIMEOUT_NS NS_PER_S /* for a stalled reader, after a stop signal */

struct text_log {
    int fd;
    bool is_regular;
    struct columns *columns; /* of CSV; or NULL */
    int64_t processes_ns;    /* for JSON lines */
    text_vec pending;
};

static bool back_up_existing(const struct log_file *file, struct error *error)
{
    struct stat status;
    if (lstat(file->path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size)
        return true;
    const char *usual = file->options->json_lines ? json_lines_format.suffix : csv_format.suffix;
    const char *suffix = text_ends_with(file->path, usual) ? usual : "";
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
static size_t next_piece(const struct text_log *text, size_t done)
{
    size_t size = text->pending.count - done;
    if (text->is_regular || size <= PIPE_BUF)
        return size;
    const char *from = text->pending.items + done, *line_end = memrchr(from, '\n', PIPE_BUF);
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
    const struct text_log *text = file->data;
    error_set(error,
              "cannot write %s: %s; the rows before are kept. Choose another place with -o, or "
              "bound the run with --rotate and --keep",
              text->fd == STDOUT_FILENO ? "the output" : file->path, strerror(errno));
    const char *line_end = memrchr(text->pending.items, '\n', done);
    off_t partial = text->pending.items + done - (line_end ? line_end + 1 : text->pending.items);
    if (text->is_regular && partial) {
        int ignored = ftruncate(text->fd, lseek(text->fd, 0, SEEK_CUR) - partial);
        (void)ignored;
    }
    return false;
}

static bool text_flush(struct log_file *file, struct error *error)
{
    struct text_log *text = file->data;
    for (size_t done = 0; done < text->pending.count && !file->reader_closed;) {
        if (error_is_set(error))
            return false;
        if (!text->is_regular && !await_writable(text->fd)) {
            file->reader_closed = true;
            break;
        }
        ssize_t written = write(text->fd, text->pending.items + done, next_piece(text, done));
        if (written >= 0)
            done += (size_t)written;
        else if (errno == EPIPE)
            file->reader_closed = true;
        else if (errno != EINTR && errno != EAGAIN)
            return fail(file, done, error);
    }
    text->pending.count = 0;
    return true;
}

static bool text_close(struct log_file *file, int64_t end_ns, struct error *error)
{
    (void)end_ns;
    struct text_log *text = file->data;
    bool written = text_flush(file, error);
    if (text->fd != STDOUT_FILENO && close(text->fd) != 0)
        written = error_set(error, "cannot finish %s: %s", file->path, strerror(errno));
    if (text->columns)
        columns_free(text->columns);
    VEC_FREE(&text->pending);
    free(text);
    return written;
}

static bool text_open(struct log_file *file, struct error *error)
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
    struct text_log *text = file->data = new_array(1, sizeof *text);
    *text = (struct text_log){fd, S_ISREG(status.st_mode)};
    return true;
}

static bool csv_open(struct log_file *file, struct error *error)
{
    if (!text_open(file, error))
        return false;
    struct text_log *text = file->data;
    text->columns = columns_create(file->state, file->options->extras);
    columns_append_header(text->columns, &text->pending);
    if (text_flush(file, error))
        return true;
    text_close(file, 0, error);
    return false;
}

static void csv_add_row(struct log_file *file)
{
    struct text_log *text = file->data;
    size_t before = text->pending.count;
    columns_append_row(text->columns, &text->pending);
    file->bytes += (int64_t)(text->pending.count - before);
}

static void json_lines_add_row(struct log_file *file)
{
    struct text_log *text = file->data;
    char *lines = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&lines, &size);
    if (!out)
        return;
    json_rows_print(file->state, &text->processes_ns, out);
    fclose(out);
    VEC_APPEND(&text->pending, lines, size);
    file->bytes += (int64_t)size;
    free(lines);
}

/* The last lines have the final estimates. */
static bool json_lines_close(struct log_file *file, int64_t end_ns, struct error *error)
{
    if (file->state->ended)
        json_lines_add_row(file);
    return text_close(file, end_ns, error);
}

static void text_remove(const char *path)
{
    unlink(path);
}

const struct log_format csv_format = {
    .suffix = ".csv",
    .open = csv_open,
    .add_row = csv_add_row,
    .flush = text_flush,
    .close = text_close,
    .remove = text_remove,
};

const struct log_format json_lines_format = {
    .suffix = ".jsonl",
    .open = text_open,
    .add_row = json_lines_add_row,
    .flush = text_flush,
    .close = json_lines_close,
    .remove = text_remove,
};
