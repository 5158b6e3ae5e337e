/* A source's spooled events, moved onto the recording's clock and given to a writer. */
#pragma once

#include "import/session.h"
#include "trace/writer.h"

bool write_events(struct source *source, struct writer *writer, struct error *error);
