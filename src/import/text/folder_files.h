/* Finds and reads the files in a folder of logs. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/vec.h"

/* FOLDER/NAME, or that with .gz, or NULL if there is neither. */
char *folder_find_file(const char *folder, const char *name);
/* The names in a folder but for hidden ones, with numbers in order. */
string_vec folder_list_files(const char *folder);
/* The JSON object in that file of a folder, or an empty one if there is no file; or NULL. */
json_t *folder_read_json(const char *folder, const char *name, struct error *error);
