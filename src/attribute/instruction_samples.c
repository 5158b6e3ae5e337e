#include "attribute/instruction_samples.h"

void instruction_samples_count(struct instruction_samples *instructions,
                               struct instruction_count count)
{
    uint64_t key[] = {(uintptr_t)count.name, count.offset};
    uint32_t id = intern_bytes(&instructions->keys, key, sizeof key);
    if (id == instructions->counts.count)
        VEC_PUSH(&instructions->counts, (struct instruction_count){count.name, count.offset, 0});
    instructions->counts.items[id].samples += count.samples;
}

/* Several processes may send the same code. Each sends it in order. */
void instruction_samples_add_code(struct instruction_samples *instructions,
                                  const struct code_piece *piece)
{
    uint32_t id = intern_bytes(&instructions->checksums, &piece->code, sizeof piece->code);
    VEC_EXTEND(&instructions->code, (size_t)id + 1);
    if (piece->offset == instructions->code.items[id].count)
        bytes_put(&instructions->code.items[id], piece->bytes, piece->size);
}

void instruction_samples_free(struct instruction_samples *instructions)
{
    VEC_EACH (code, &instructions->code)
        VEC_FREE(code);
    VEC_FREE(&instructions->code);
    VEC_FREE(&instructions->counts);
    intern_free(&instructions->keys);
    intern_free(&instructions->checksums);
}
