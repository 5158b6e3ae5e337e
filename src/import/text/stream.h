/* A file as text, whether it was saved with gzip, as UTF-16 or with a byte order mark, or comes
 * through a pipe. */
#pragma once

#include <stdio.h>

#include "base/error.h"

struct stream {
    const char *path;
    FILE *file;  /* can seek, though going back in a compressed file is slow far from its start */
    long origin; /* of the text */
    bool truncated; /* the compressed data stopped short */
};

/* "-" is stdin. Close it whatever the result, and do not move it. */
bool stream_open(struct stream *stream, const char *path, struct error *error);
void stream_rewind(struct stream *stream);
/* False if a read has failed. */
bool stream_check(const struct stream *stream, struct error *error);
void stream_close(struct stream *stream);
