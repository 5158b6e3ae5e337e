/* Detects a file's format by trying each importer on it. */
#pragma once

#include "import/session.h"

/* Returns whether an importer read the file. With `required`, an unknown format is an error. */
bool import_file(struct import_session *session, const char *path, bool required,
                 struct error *error);
