#include "sensor/common/vendor_library.h"

#include <fcntl.h>
#include <glob.h>
#include <unistd.h>

#include "base/os/debug_log.h"

#define SYSTEM_FOLDERS "{/usr/local,/usr}/{lib64,lib/*-linux-gnu,lib}"

/* `failure` may be NULL. */
static void *try_open(const char *path, struct error *failure)
{
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const char *outcome = library ? "loaded" : dlerror();
    DEBUG_LOG("sensor", "%s: %s", path, outcome);
    if (!library && failure)
        error_set(failure, "%s does not load (%s); put what it needs in LD_LIBRARY_PATH", path,
                  outcome);
    return library;
}

static void *open_in(const char *folder, const char *pattern, struct error *failure)
{
    char *path = new_string("%s/%s", folder, pattern);
    glob_t found;
    void *library = NULL;
    if (glob(path, GLOB_BRACE, NULL, &found) == 0) {
        for (size_t i = 0; !library && i < found.gl_pathc; i++)
            library = try_open(found.gl_pathv[i], failure);
        globfree(&found);
    } else {
        DEBUG_LOG("sensor", "%s: no such file", path);
    }
    free(path);
    return library;
}

static void *unless_failed(void *library, const struct error *failure, struct error *error)
{
    if (!library && error_is_set(failure))
        error_set(error, "%s", failure->message);
    return library;
}

void *library_on_path(const char *pattern, struct error *error)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    char *folders = copy_string(path ? path : ""), *rest = NULL;
    struct error failure = {""};
    void *library = NULL;
    for (char *folder = strtok_r(folders, ":", &rest); folder && !library;
         folder = strtok_r(NULL, ":", &rest))
        library = open_in(folder, pattern, &failure);
    free(folders);
    return unless_failed(library, &failure, error);
}

void *library_anywhere(const char *pattern, const char *prefix, struct error *error)
{
    struct error failure = {""};
    void *library = library_on_path(pattern, &failure);
    char *plain = new_string("%.*s", (int)strcspn(pattern, "*"), pattern);
    char *folder = new_string("%s/lib", prefix ? prefix : "");
    if (!library && prefix)
        library = open_in(folder, pattern, &failure);
    if (!library)
        library = try_open(plain, NULL);
    if (!library)
        library = open_in(SYSTEM_FOLDERS, pattern, &failure);
    free(plain);
    free(folder);
    return unless_failed(library, &failure, error);
}

static int divert(int fd, int to_fd)
{
    int saved_fd = to_fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (saved_fd >= 0)
        dup2(to_fd, fd);
    return saved_fd;
}

static void restore(int fd, int saved_fd)
{
    if (saved_fd < 0)
        return;
    dup2(saved_fd, fd);
    close(saved_fd);
}

struct muted output_mute(void)
{
    fflush(stdout);
    int null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    struct muted muted = {divert(STDOUT_FILENO, null_fd), divert(STDERR_FILENO, null_fd)};
    if (null_fd >= 0)
        close(null_fd);
    return muted;
}

void output_restore(struct muted muted)
{
    fflush(stdout);
    restore(STDOUT_FILENO, muted.stdout_fd);
    restore(STDERR_FILENO, muted.stderr_fd);
}
