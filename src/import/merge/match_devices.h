/* Matches hosts, sensors and devices across the imported files. */
#pragma once

#include "import/session.h"

/* Decides each source's host, which sensors of different files are the same, and which GPU ran each
 * trace's launches. Afterwards every sensor has an ID. */
void match_sources(struct import_session *session);
