/* Opens a file or pipe as seekable UTF-8, undoing gzip, UTF-16 and byte order marks. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct stream {
    const char *path;
    FILE *file;     /* seeking backwards is slow far into a compressed file */
    long origin;    /* the offset of the text, after any byte order mark */
    bool truncated; /* the compressed data stopped short */
};

/* "-" is stdin. Close the stream even if this fails, and do not move the struct while it is
 * open. */
bool stream_open(struct stream *stream, const char *path, struct error *error);
void stream_rewind(struct stream *stream);
/* False if a read has failed. */
bool stream_check(const struct stream *stream, struct error *error);
void stream_close(struct stream *stream);
