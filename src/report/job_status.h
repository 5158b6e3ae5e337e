/* Which of a job's recorders and hosts stayed to the end. */
#pragma once

#include "report/profile.h"

typedef VEC(int64_t) rank_vec;

/* "0-3,8", as a new string. It sorts them, and leaves out RANK_NONE. */
char *ranks_spell(rank_vec *ranks);
/* As in struct host_row. */
const char *host_status(const struct recording *recording, const struct trace_host *host);
/* Names those that were lost or never came. Returns whether there are any. */
bool notes_on_attendance(struct profile *profile, const struct recording *recording);
