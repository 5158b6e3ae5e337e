/* Writes a source's spilled events, shifted to the recording's clock. */
#pragma once

#include "import/session.h"
#include "trace/writer.h"

bool write_events(struct source *source, struct writer *writer, struct error *error);
