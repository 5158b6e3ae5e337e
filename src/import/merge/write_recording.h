#pragma once

#include "import/session.h"

/* Writes the haul as a recording, with a file for each source. On failure, the folder is as it was.
 * `kept_as` is set to where an earlier recording went. */
bool write_recording(struct import_session *session, const char *command, const char *folder,
                     char **kept_as, struct error *error);
