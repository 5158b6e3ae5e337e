#pragma once

#include "base/error.h"

/* A new, private folder under TMPDIR, or NULL. */
char *scratch_create(struct error *error);
/* Removes it with all that it holds, and frees the name. */
void scratch_remove(char *folder);
