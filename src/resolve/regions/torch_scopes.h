/* Follows the module that each thread works for, forward or backward. */
#pragma once

#include "resolve/regions/region_stacks.h"

struct torch_scopes *torch_scopes_create(struct region_stacks *stacks);
void torch_scopes_free(struct torch_scopes *scopes);

/* Takes each mark after region_stacks_apply(), with the same arguments. */
void torch_scopes_apply(struct torch_scopes *scopes, uint32_t thread, struct mark_type type,
                        const char *name, struct mark mark);
/* Sets the module of a launch. In a backward pass, it also extends the call path with that of the
 * forward operator. */
void torch_scopes_launch(struct torch_scopes *scopes, uint32_t thread,
                         struct launch_origin *origin);
