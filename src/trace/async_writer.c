#include "trace/async_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/scratch.h"
#include "base/os/thread.h"
#include "base/units.h"

#define MAX_WRITE_BYTES (256 << 10) /* small, so that a slow file system does not look stalled */
#define RETRY_PERIOD_NS (500 * NS_PER_MS)
#define SYNC_PERIOD_NS (5 * NS_PER_S)
#define STALL_TIMEOUT_NS (10 * NS_PER_S)

struct block {
    struct block *next;
    int64_t put_ns;
    struct piece_switch change; /* in place of bytes, if it has a number */
    size_t size, written;
    char bytes[];
};

struct async_writer {
    char *path;
    int fd;
    pthread_t thread;
    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    struct block *first, *last;
    size_t waiting_bytes;
    off_t file_bytes;
    uint64_t progress; /* counts the writes that succeeded */
    int cause;
    bool closing, stopped;
    bool abandoned; /* set by async_writer_close() if the thread hangs in a write */
};

static void wait_for_change(struct async_writer *writer, int64_t until_ns)
{
    struct timespec until = ns_to_timespec(until_ns);
    pthread_cond_timedwait(&writer->changed, &writer->lock, &until);
}

static void drop_first(struct async_writer *writer)
{
    struct block *block = writer->first;
    writer->first = block->next;
    piece_switch_free(&block->change);
    free(block);
}

/* Call with the lock held. It is released during the switch. */
static void switch_piece(struct async_writer *writer)
{
    const struct piece_switch *change = &writer->first->change;
    char *path = copy_string(writer->path);
    int fd = writer->fd;
    pthread_mutex_unlock(&writer->lock);
    int cause = piece_switch_run(change, &fd, &path);
    pthread_mutex_lock(&writer->lock);
    free(writer->path);
    writer->path = path;
    writer->fd = fd;
    writer->cause = cause;
    if (cause)
        return;
    writer->file_bytes = (off_t)change->opening.count;
    writer->waiting_bytes -= change->opening.count;
    writer->progress++;
    drop_first(writer);
    pthread_cond_broadcast(&writer->changed);
}

/* Call with the lock held. It is released during the write. */
static void write_some(struct async_writer *writer, bool with_sync)
{
    struct block *block = writer->first;
    pthread_mutex_unlock(&writer->lock);
    ssize_t written = write(writer->fd, block->bytes + block->written,
                            MIN(block->size - block->written, MAX_WRITE_BYTES));
    int cause = written < 0 ? errno : 0;
    /* Starts write-back, or a host that crashes loses half a minute on a shared file system. */
    if (with_sync)
        sync_file_range(writer->fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    pthread_mutex_lock(&writer->lock);
    writer->cause = cause;
    if (cause)
        return;
    writer->file_bytes += written;
    writer->progress++;
    writer->waiting_bytes -= (size_t)written;
    block->written += (size_t)written;
    if (block->written == block->size)
        drop_first(writer);
    pthread_cond_broadcast(&writer->changed);
}

static void *run(void *argument)
{
    struct async_writer *writer = argument;
    int64_t synced_ns = clock_now_ns(), retry_ns = 0;
    pthread_mutex_lock(&writer->lock);
    while (!writer->abandoned && (writer->first || !writer->closing)) {
        bool is_last_try = writer->closing;
        int64_t now_ns = clock_now_ns();
        if (!writer->first) {
            pthread_cond_wait(&writer->changed, &writer->lock);
        } else if (now_ns < retry_ns && !is_last_try) {
            wait_for_change(writer, retry_ns);
        } else {
            synced_ns = now_ns - synced_ns >= SYNC_PERIOD_NS ? now_ns : synced_ns;
            if (writer->first->change.number)
                switch_piece(writer);
            else
                write_some(writer, synced_ns == now_ns);
            retry_ns = writer->cause ? now_ns + RETRY_PERIOD_NS : 0;
            if (writer->cause && is_last_try)
                break;
        }
    }
    writer->stopped = true;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
    return NULL;
}

struct async_writer *async_writer_open(const char *path, int fd)
{
    struct async_writer *writer = new_array(1, sizeof *writer);
    *writer = (struct async_writer){copy_string(path), fd, .file_bytes = lseek(fd, 0, SEEK_CUR)};
    pthread_mutex_init(&writer->lock, NULL);
    monotonic_cond_init(&writer->changed);
    if (thread_start(&writer->thread, "writer", run, writer))
        return writer;
    free(writer->path);
    free(writer);
    return NULL;
}

static void enqueue(struct async_writer *writer, struct block *block)
{
    pthread_mutex_lock(&writer->lock);
    *(writer->first ? &writer->last->next : &writer->first) = block;
    writer->last = block;
    writer->waiting_bytes += block->size + block->change.opening.count;
    pthread_cond_broadcast(&writer->changed);
    pthread_mutex_unlock(&writer->lock);
}

bool async_writer_switch(struct async_writer *writer, const struct piece_switch *change)
{
    if (async_writer_status(writer).waiting_bytes + change->opening.count > ASYNC_WRITER_MAX_BYTES)
        return false;
    struct block *block = new_array(1, sizeof *block);
    *block = (struct block){.put_ns = clock_now_ns(), .change = *change};
    enqueue(writer, block);
    return true;
}

bool async_writer_put(struct async_writer *writer, const void *bytes, size_t size)
{
    if (async_writer_status(writer).waiting_bytes + size > ASYNC_WRITER_MAX_BYTES)
        return false;
    struct block *block = resize_array(NULL, 1, sizeof *block + size);
    *block = (struct block){.put_ns = clock_now_ns(), .size = size};
    memcpy(block->bytes, bytes, size);
    enqueue(writer, block);
    return true;
}

struct async_writer_status async_writer_status(struct async_writer *writer)
{
    pthread_mutex_lock(&writer->lock);
    struct async_writer_status status = {
        writer->waiting_bytes, writer->first ? ns_to_s(clock_now_ns() - writer->first->put_ns) : 0,
        writer->cause};
    pthread_mutex_unlock(&writer->lock);
    return status;
}

/* Returns the new file's path, or NULL. Its bytes continue the current piece, without switches. */
static char *save_rest(const struct async_writer *writer)
{
    char *folder = scratch_create(&(struct error){""});
    if (!folder)
        return NULL;
    char *path = new_string("%s/rest", folder);
    FILE *file = fopen(path, "wxe");
    for (const struct block *block = writer->first; file && block; block = block->next)
        fwrite(block->bytes + block->written, 1, block->size - block->written, file);
    if (file && !(ferror(file) | fclose(file))) {
        free(folder);
        return path;
    }
    scratch_remove(folder);
    free(path);
    return NULL;
}

static void save_and_report(const struct async_writer *writer, struct error *error)
{
    const char *cause =
        writer->stopped ? strerror(writer->cause) : "the file system does not answer";
    struct formatted size = format_si((double)writer->waiting_bytes, "B");
    char *rest = save_rest(writer);
    if (rest)
        error_set(error,
                  "cannot write %s: %s. Its last %s are safe on this host; once it can be written, "
                  "run: truncate -s %lld '%s' && cat '%s' >> '%s'",
                  writer->path, cause, size.text, (long long)writer->file_bytes, writer->path, rest,
                  writer->path);
    else
        error_set(error,
                  "cannot write %s: %s. Its last %s are lost, since TMPDIR has no room for them "
                  "either; the rest is kept. Choose another place with -o",
                  writer->path, cause, size.text);
    free(rest);
}

bool async_writer_close(struct async_writer *writer, struct error *error)
{
    pthread_mutex_lock(&writer->lock);
    writer->closing = true;
    pthread_cond_broadcast(&writer->changed);
    for (int64_t until_ns = clock_now_ns() + STALL_TIMEOUT_NS;
         !writer->stopped && clock_now_ns() < until_ns;) {
        uint64_t before = writer->progress;
        wait_for_change(writer, until_ns);
        until_ns = writer->progress > before ? clock_now_ns() + STALL_TIMEOUT_NS : until_ns;
    }
    bool complete = !writer->first, abandoned = writer->abandoned = !writer->stopped;
    if (!complete)
        save_and_report(writer, error);
    pthread_mutex_unlock(&writer->lock);
    if (abandoned)
        return false; /* the thread may still return from write(), so nothing is freed */

    pthread_join(writer->thread, NULL);
    if (close(writer->fd) != 0)
        complete = error_set(error, "cannot write %s: %s; what was written before is kept",
                             writer->path, strerror(errno));
    while (writer->first)
        drop_first(writer);
    free(writer->path);
    free(writer);
    return complete;
}
