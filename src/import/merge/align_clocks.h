/* Puts the sources on one clock. It moves them only as the user said, and never to make them fit.
 */
#pragma once

#include "import/session.h"

void align_clocks(struct import_session *session);
/* Notes what was assumed, and work that no log covers, with the setting that would mend it. */
void align_check(struct import_session *session);
