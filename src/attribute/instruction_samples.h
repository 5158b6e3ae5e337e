/* The GPU's sampled instructions, summed over the whole run, and the code that they lie in. */
#pragma once

#include "base/intern.h"
#include "trace/codec/bytes.h"
#include "trace/events.h"

struct instruction_count {
    const char *name; /* the name of its MARK_INSTRUCTIONS */
    uint64_t offset;
    double samples;
};

struct instruction_samples {
    struct intern keys, checksums;
    VEC(struct instruction_count) counts;
    VEC(byte_vec) code; /* by the ID of its checksum */
};

/* The name must be interned. */
void instruction_samples_count(struct instruction_samples *instructions,
                               struct instruction_count count);
void instruction_samples_add_code(struct instruction_samples *instructions,
                                  const struct code_piece *piece);
void instruction_samples_free(struct instruction_samples *instructions);
