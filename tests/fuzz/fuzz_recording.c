/* The reader, the chunk decoders and the profile. A piece is a type byte, two times and a plain
 * payload; compressing and hashing it here lets mutations through the checksums. */
#include <stdio.h>
#include <zstd.h>

#include "base/hash.h"
#include "fuzz/harness.h"
#include "trace/codec/chunk.h"

#define MAX_FILES 4

/* Types that no chunk has. */
enum {
    PIECE_RAW = 0, /* written as it is, for the framing */
    PIECE_NEXT_FILE = 255,
};

static void write_chunk(FILE *file, uint8_t type, struct cursor *piece)
{
    static ZSTD_CCtx *compressor;
    compressor = compressor ? compressor : ZSTD_createCCtx();
    struct chunk_header header = {.magic = CHUNK_MAGIC, .type = type};
    piece_take(piece, &header.first_ns, sizeof header.first_ns);
    piece_take(piece, &header.last_ns, sizeof header.last_ns);
    header.plain_bytes = (uint32_t)piece_size(piece);
    size_t room = ZSTD_compressBound(header.plain_bytes);
    void *stored = resize_array(NULL, room, 1);
    header.stored_bytes =
        (uint32_t)ZSTD_compressCCtx(compressor, stored, room, piece->at, header.plain_bytes, 1);
    header.payload_hash = hash_bytes(stored, header.stored_bytes);
    header.header_hash = hash_bytes(&header, offsetof(struct chunk_header, header_hash));
    fwrite(&header, sizeof header, 1, file);
    fwrite(stored, 1, header.stored_bytes, file);
    free(stored);
}

static void write_file(const char *path, struct cursor *input)
{
    FILE *file = fopen(path, "we");
    harness_expect(file, "to write", path);
    for (struct cursor piece; input_next_piece(input, &piece);) {
        uint8_t type;
        piece_take(&piece, &type, sizeof type);
        if (type == PIECE_NEXT_FILE)
            break;
        if (type == PIECE_RAW)
            fwrite(piece.at, 1, piece_size(&piece), file);
        else
            write_chunk(file, type, &piece);
    }
    fclose(file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor input = {data, data + size, false};
    harness_enter();
    for (int i = 0; i < MAX_FILES && piece_size(&input); i++) {
        char *path = new_string("%d" FILE_SUFFIX, i);
        write_file(path, &input);
        free(path);
    }
    harness_report(".", false);
    harness_leave();
    return 0;
}
