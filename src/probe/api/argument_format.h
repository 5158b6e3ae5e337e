/* A call's arguments as text, for --api=full. */
#pragma once

#include "probe/api/call_frame.h"

/* "name=value, ..." */
void arguments_put(struct line *line, const struct call_frame *frame);
/* Writes the constant's name, or its number if the type has no name for it. */
void arguments_put_constant(struct line *line, const struct api_description *description,
                            uint32_t type, int64_t value);
