/* Temporary folders and files under TMPDIR. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* A new, private folder under TMPDIR, or NULL. */
char *scratch_create(struct error *error);
/* Removes the folder recursively, and frees the string. */
void scratch_remove(char *folder);

/* An unlinked file, open for reading and writing, or NULL. */
FILE *scratch_file(struct error *error);
/* Sets the error for a failed operation on such a file, from errno. Returns false. */
bool scratch_file_failed(struct error *error);
