/* Puts the sources on one clock. Times are shifted only as the user's options say, never to make
 * the files overlap. */
#pragma once

#include "import/session.h"

void align_clocks(struct import_session *session);
/* Adds notes on assumed time zones and on launches that no power log covers, each with the option
 * that fixes it. */
void align_check(struct import_session *session);
