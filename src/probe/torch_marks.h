/* What `record --torch` marks besides regions: modules, and autograd's sequence numbers. */
#pragma once

#include "probe/thread_state.h"

/* Follows the beginning of an NVTX range. The region's name is the first `length` bytes of `name`,
 * and the rest is such as ", seq = 7, op_id = 9". */
void torch_mark_operator(struct thread_state *thread, const char *name, size_t length);
