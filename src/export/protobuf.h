/* Writes Protocol Buffers' wire format. A message is its fields, one after the other. */
#pragma once

#include <endian.h>

#include "base/text.h"
#include "trace/codec/bytes.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_SIZED = 2,
};

static inline void proto_key(byte_vec *out, unsigned field, enum wire_type type)
{
    bytes_put_unsigned(out, field << 3 | type);
}

/* For bool, enums, and the integers other than sint and fixed. */
static inline void proto_integer(byte_vec *out, unsigned field, uint64_t value)
{
    proto_key(out, field, WIRE_VARINT);
    bytes_put_unsigned(out, value);
}

static inline void proto_fixed64(byte_vec *out, unsigned field, uint64_t value)
{
    proto_key(out, field, WIRE_FIXED64);
    bytes_put(out, &(uint64_t){htole64(value)}, sizeof value);
}

static inline void proto_double(byte_vec *out, unsigned field, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    proto_fixed64(out, field, bits);
}

static inline void proto_bytes(byte_vec *out, unsigned field, const void *bytes, size_t size)
{
    proto_key(out, field, WIRE_SIZED);
    bytes_put_unsigned(out, size);
    bytes_put(out, bytes, size);
}

/* Escapes the text, since decoders reject invalid UTF-8 and viewers print names to terminals. */
static inline void proto_string(byte_vec *out, unsigned field, const char *text)
{
    char *printable = text_printable(text);
    proto_bytes(out, field, printable, strlen(printable));
    free(printable);
}

/* Writes `inner` as a nested message or a packed list, and empties it for reuse. */
static inline void proto_nest(byte_vec *out, unsigned field, byte_vec *inner)
{
    proto_bytes(out, field, inner->items, inner->count);
    inner->count = 0;
}
