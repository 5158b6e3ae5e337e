/* The framing of a recorder's file: a header, then chunks. See docs/format.md. */
#pragma once

#include <stdint.h>

#define FORMAT_VERSION 1
#define FILE_MAGIC "ERGTRACE"
#define FILE_SUFFIX ".ergs"
#define CACHE_FILE_NAME "fit.cache"
#define CHUNK_MAGIC "ERGC"
#define CHUNK_MAX_BYTES (256U << 20)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are written as they lie");

struct file_header {
    char magic[8];
    uint32_t version;
    uint32_t header_bytes;
    uint64_t required_features; /* a reader must refuse a file with bits that it does not know */
};

#define FEATURE_PIECE 1 /* the file is one piece of a rotated one, and repeats some events */

enum chunk_type {
    CHUNK_METADATA = 1,
    CHUNK_SAMPLES = 2,
    CHUNK_ACTIVITIES = 3,
    CHUNK_MARKS = 4,
    CHUNK_CODE = 5,
    CHUNK_CALLS = 6,
    CHUNK_CHECKPOINT = 7,
    CHUNK_HEARTBEAT = 8,
    CHUNK_VARIANTS = 9,
    CHUNK_PIECE = 10,
    CHUNK_PIECE_END = 11,
};

struct chunk_header {
    char magic[4];
    uint32_t type;
    uint32_t stored_bytes, plain_bytes;
    int64_t first_ns, last_ns; /* bounds on the times inside */
    uint64_t payload_hash;     /* of the stored bytes */
    uint64_t header_hash;      /* of the fields above */
};
