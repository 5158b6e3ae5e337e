/* write(), for all of the bytes. */
#pragma once

#include <errno.h>
#include <unistd.h>

/* Returns 0, or errno, which stays set. */
static inline int write_fully(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t written = write(fd, (const char *)bytes + done, size - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            return errno;
    }
    return 0;
}
