/* Keeps the symbols of call paths in a recording. */
#pragma once

#include <stdbool.h>

/* For a recorder that has finished its file. Returns false if it failed or ran out of time. */
bool symbols_keep_after_run(const char *folder, const char *file_name);
