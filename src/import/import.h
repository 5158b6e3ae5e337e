/* Other tools' logs, made into one recording. Each file is read on its own clock into a haul; then
 * the clocks are aligned, the sensors and devices are matched, and the recording is written. */
#pragma once

#include "import/settings.h"

struct import_outcome {
    uint64_t launches, samples;
    string_vec notes;
    char *kept_as; /* where an earlier recording went, or NULL */
};

/* The paths end with NULL. On failure, the folder is as it was. */
bool import_paths(char *const *paths, const struct raw_settings *given, const char *folder,
                  struct import_outcome *outcome, struct error *error);
