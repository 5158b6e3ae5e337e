/* Finds and reads the files in a folder of logs. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/vec.h"

/* FOLDER/NAME, or that with .gz, or NULL if there is neither. */
char *folder_find_file(const char *folder, const char *name);
/* The names in a folder, except hidden ones, in version order (log2 before log10). */
string_vec folder_list_files(const char *folder);
/* Reads a file that holds one JSON object. Returns an empty object if there is no such file, and
 * NULL on an error. */
json_t *folder_read_json(const char *folder, const char *name, struct error *error);
