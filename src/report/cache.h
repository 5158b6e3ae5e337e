/* The finished tables, kept in a file inside the recording. A failure here only costs time. */
#pragma once

#include "report/profile.h"

/* Returns NULL unless the cache matches both the recording and this build's sources. */
struct profile *cache_read(const struct recording *recording);
void cache_write(const struct recording *recording, const struct profile *profile);
