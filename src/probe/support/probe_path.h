/* Finds files that are installed beside the probe. */
#pragma once

#include <dlfcn.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fills PATH_MAX bytes with a path that is given relative to the folder of this library. */
static inline bool probe_relative_path(const char *relative_path, char *path)
{
    Dl_info self;
    if (!dladdr((void *)probe_relative_path, &self) || !realpath(self.dli_fname, path))
        return false;
    char *name = strrchr(path, '/') + 1;
    size_t room = PATH_MAX - (size_t)(name - path);
    return (size_t)snprintf(name, room, "%s", relative_path) < room;
}
