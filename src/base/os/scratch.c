#include "base/os/scratch.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

char *scratch_create(struct error *error)
{
    const char *parent = getenv("TMPDIR");
    char *folder = new_string("%s/ergtrace-XXXXXX", parent ? parent : "/tmp");
    if (mkdtemp(folder))
        return folder;
    error_set(error, "cannot make %s: %s; set TMPDIR to a writable folder", folder,
              strerror(errno));
    free(folder);
    return NULL;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

void scratch_remove(char *folder)
{
    const int max_open_folders = 8;
    nftw(folder, remove_entry, max_open_folders, FTW_DEPTH | FTW_PHYS);
    free(folder);
}

bool scratch_file_failed(struct error *error)
{
    return error_set(error, "cannot use a temporary file: %s; set TMPDIR to a folder with room",
                     strerror(errno));
}

FILE *scratch_file(struct error *error)
{
    char *folder = scratch_create(error);
    if (!folder)
        return NULL;
    char *path = new_string("%s/file", folder);
    FILE *file = fopen(path, "w+e");
    if (!file)
        scratch_file_failed(error);
    free(path);
    scratch_remove(folder);
    return file;
}
