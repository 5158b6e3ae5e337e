/* The first chunk of each piece of a rotated file. */
#pragma once

#include <stdint.h>

#define MAX_PIECE_NUMBER ((1U << 24) - 1)

/* The payload of CHUNK_PIECE. */
struct piece_header {
    uint64_t number;         /* from 1 */
    int64_t from_ns;         /* where the piece before it ends; 0 for the first */
    uint64_t repeated_bytes; /* the chunks right after this one repeat what earlier pieces have */
    uint64_t previous_bytes; /* the size of the piece before it, without its CHUNK_PIECE_END */
};
