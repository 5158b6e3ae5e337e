#include "import/text/decoded_input.h"

#include <errno.h>
#include <iconv.h>
#include <unistd.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/os/scratch.h"
#include "base/text.h"

#define BLOCK_BYTES 65536

struct gzip {
    gzFile file;
    bool *truncated;
};

static ssize_t gzip_read(void *cookie, char *to, size_t size)
{
    struct gzip *gzip = cookie;
    int got = gzread(gzip->file, to, (unsigned)MIN(size, BLOCK_BYTES)), status;
    gzerror(gzip->file, &status);
    *gzip->truncated |= status == Z_BUF_ERROR;
    if (got < 0 && status != Z_ERRNO)
        errno = EBADMSG;
    return got;
}

static int gzip_seek(void *cookie, off64_t *offset, int whence)
{
    *offset = gzseek(((struct gzip *)cookie)->file, *offset, whence);
    return *offset < 0 ? -1 : 0;
}

static int gzip_close(void *cookie)
{
    gzclose(((struct gzip *)cookie)->file);
    free(cookie);
    return 0;
}

static bool cannot_read(const struct stream *stream, struct error *error)
{
    return error_set(error, "cannot read %s: %s", stream->path,
                     errno == EBADMSG ? "its compressed data is damaged; copy it again"
                                      : strerror(errno));
}

static bool replace_file(struct stream *stream, FILE *file, struct error *error)
{
    if (file && (fflush(file) != 0 || ferror(file)))
        error_set(error, "cannot keep a copy of %s: %s; set TMPDIR to a folder with room",
                  stream->path, strerror(errno));
    stream_check(stream, error);
    stream_close(stream);
    stream->file = file;
    return !error_is_set(error);
}

static bool copy_pipe(struct stream *stream, struct error *error)
{
    FILE *copy = scratch_file(error);
    char block[BLOCK_BYTES];
    for (size_t got; copy && (got = fread(block, 1, sizeof block, stream->file));)
        fwrite(block, 1, got, copy);
    return replace_file(stream, copy, error);
}

static bool inflate_file(struct stream *stream, struct error *error)
{
    int fd = dup(fileno(stream->file));
    stream_close(stream);
    lseek(fd, 0, SEEK_SET);
    struct gzip gzip = {gzdopen(fd, "r"), &stream->truncated};
    if (gzip.file)
        stream->file = fopencookie(copy_array(&gzip, 1, sizeof gzip), "r",
                                   (cookie_io_functions_t){gzip_read, NULL, gzip_seek, gzip_close});
    return stream->file || cannot_read(stream, error);
}

static bool convert_utf16(struct stream *stream, struct error *error)
{
    FILE *copy = scratch_file(error);
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1, valid = opened;
    char raw[BLOCK_BYTES / 2], converted[BLOCK_BYTES];
    stream_rewind(stream);
    for (size_t left = 0, got;
         copy && valid && (got = fread(raw + left, 1, sizeof raw - left, stream->file));) {
        char *in = raw, *out = converted;
        size_t room = sizeof converted;
        left += got;
        valid = iconv(converter, &in, &left, &out, &room) != (size_t)-1 || errno == EINVAL;
        fwrite(converted, 1, sizeof converted - room, copy);
        memmove(raw, in, left);
    }
    if (opened)
        iconv_close(converter);
    if (!valid)
        error_set(error, "%s is not valid UTF-16; save it as UTF-8", stream->path);
    return replace_file(stream, copy, error);
}

static bool begins_with(struct stream *stream, const char *magic)
{
    char head[8] = "";
    stream_rewind(stream);
    return fread(head, 1, sizeof head - 1, stream->file) && text_starts_with(head, magic);
}

static bool is_text(struct stream *stream, struct error *error)
{
    static const struct {
        const char *magic, *remedy;
    } others[] = {{"PK\3\4", "a workbook or a zip archive; save it as CSV, or unpack it"},
                  {"\xd0\xcf\x11\xe0", "a workbook; save it as CSV"},
                  {"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat"},
                  {"\3757zXZ", "compressed with xz; pipe it through xzcat"},
                  {"BZh9", "compressed with bzip2; pipe it through bzcat"}};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (begins_with(stream, others[i].magic))
            return error_set(error, "%s is %s", stream->path, others[i].remedy);
    return stream_check(stream, error);
}

bool stream_open(struct stream *stream, const char *path, struct error *error)
{
    *stream = (struct stream){
        path, text_equal(path, "-") ? fdopen(dup(STDIN_FILENO), "r") : fopen(path, "re"), 0, false};
    if (!stream->file)
        return cannot_read(stream, error);
    if (lseek(fileno(stream->file), 0, SEEK_CUR) < 0 && !copy_pipe(stream, error))
        return false;
    if (begins_with(stream, "\x1f\x8b") && !inflate_file(stream, error))
        return false;
    if ((begins_with(stream, "\xff\xfe") || begins_with(stream, "\xfe\xff")) &&
        !convert_utf16(stream, error))
        return false;
    while (begins_with(stream, "\xef\xbb\xbf"))
        stream->origin += 3;
    bool text = is_text(stream, error);
    stream_rewind(stream);
    return text;
}

void stream_rewind(struct stream *stream)
{
    fseek(stream->file, stream->origin, SEEK_SET);
}

bool stream_check(const struct stream *stream, struct error *error)
{
    return !ferror(stream->file) || cannot_read(stream, error);
}

void stream_close(struct stream *stream)
{
    if (stream->file)
        fclose(stream->file);
    stream->file = NULL;
}
