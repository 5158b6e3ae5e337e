/* Vendors' libraries, opened at run time and never closed. */
#pragma once

#include "base/os/dlsym_table.h"
#include "sensor/sensor.h"

/* `pattern` is a file name for glob(3), such as "libx.so*". This looks in LD_LIBRARY_PATH alone,
 * where the user asked for it. `error` is set only if the file is there but does not load. */
void *library_on_path(const char *pattern, struct error *error);
/* Searches LD_LIBRARY_PATH, then `prefix`/lib unless `prefix` is NULL, then the system's
 * folders. */
void *library_anywhere(const char *pattern, const char *prefix, struct error *error);

/* Redirects stdout and stderr to /dev/null. Some libraries print as they start, and the output
 * belongs to the user's program. */
struct muted {
    int stdout_fd, stderr_fd;
};

struct muted output_mute(void);
void output_restore(struct muted muted);
