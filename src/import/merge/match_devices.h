#pragma once

#include "import/session.h"

/* Settles each source's host, which sensors are one and the same, and which ran a trace's work.
 * Afterwards every sensor has an ID. */
void match_sources(struct import_session *session);
