/* The GPU's sampled instructions, summed over the whole run, and the code that they lie in. */
#pragma once

#include "base/intern.h"
#include "trace/codec/bytes.h"
#include "trace/events.h"

struct instruction_count {
    const char *name; /* of its marks */
    uint64_t offset;
    double samples;
};

struct instructions {
    struct intern keys, checksums;
    VEC(struct instruction_count) counts;
    VEC(byte_vec) code; /* by the ID of its checksum */
};

/* The name must be interned. */
void instructions_count(struct instructions *instructions, struct instruction_count count);
void instructions_add_code(struct instructions *instructions, const struct code_piece *piece);
void instructions_free(struct instructions *instructions);
