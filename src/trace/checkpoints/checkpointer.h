/* Follows the marks that a writer writes, and condenses them into checkpoints. */
#pragma once

#include "trace/codec/checkpoint_chunk.h"

struct checkpointer *checkpointer_create(void);
void checkpointer_free(struct checkpointer *checkpointer);

void checkpointer_add_marks(struct checkpointer *checkpointer, const struct mark_batch *batch);
/* `has_pending_marks` says that the next batch may still have marks of the process. */
void checkpointer_add_exit(struct checkpointer *checkpointer, uint32_t process, int64_t t_ns,
                           bool has_pending_marks);

/* Whether anything has changed since the last checkpoint. */
bool checkpointer_is_stale(const struct checkpointer *checkpointer);
/* Whether enough has changed. */
bool checkpointer_is_due(const struct checkpointer *checkpointer);
/* Encodes a checkpoint, and returns the time of the latest mark or exit that it covers. */
int64_t checkpointer_encode(struct checkpointer *checkpointer, byte_vec *out);
