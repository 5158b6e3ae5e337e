#include "base/os/install_paths.h"

#include <libgen.h>

#include "base/memory.h"
#include "base/text.h"

static char *find_below(const char *bin_folder, const char *subfolder, const char *rest)
{
    char *path = new_string("%s/../%s%s", bin_folder, subfolder, rest);
    char *found = realpath(path, NULL);
    free(path);
    return found;
}

char *install_find(const char *relative_path)
{
    char *binary = realpath("/proc/self/exe", NULL);
    if (!binary)
        return NULL;
    const char *bin_folder = dirname(binary);
    char *found = NULL;
    if (text_starts_with(relative_path, "lib/"))
        found = find_below(bin_folder, "libexec/", relative_path + strlen("lib/"));
    if (!found)
        found = find_below(bin_folder, "", relative_path);
    free(binary);
    return found;
}
