#include "trace/running/heartbeat.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/os/local_socket.h"
#include "trace/folder.h"

/* A network file system may hold a host's writes back for 30 s. */
#define MAX_SILENCE_NS (60 * NS_PER_S)

/* Returns 0 if it is unknown. */
static uint64_t read_namespace_id(void)
{
    struct {
        char boot[40];
        uint64_t network;
    } key = {0};
    struct stat status;
    int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    bool known = fd >= 0 && read(fd, key.boot, sizeof key.boot) > 0 &&
                 stat("/proc/self/ns/net", &status) == 0;
    if (fd >= 0)
        close(fd);
    key.network = known ? status.st_ino : 0;
    return known ? hash_bytes(&key, sizeof key) : 0;
}

static uint64_t namespace_id(void)
{
    static _Atomic uint64_t known;
    if (!known)
        known = read_namespace_id();
    return known;
}

/* The name holds the folder's inode, so that a copy of a running recording does not seem to run. It
 * holds the file's run too, since recorders in containers often have the same pid. */
static int open_socket(const char *file_path, int64_t pid,
                       int (*attach)(int fd, const struct sockaddr *address, socklen_t length))
{
    char *path = copy_string(file_path), *original = folder_before_backup(file_path), name[96];
    const char *slash = strrchr(file_path, '/'), *run = slash ? slash + 1 : file_path;
    struct stat folder = {0};
    stat(original ? original : dirname(path), &folder);
    free(original);
    free(path);
    snprintf(name, sizeof name, "ergtrace.running.%" PRIx64 ".%" PRIx64 ".%" PRId64,
             (uint64_t)folder.st_ino, hash_bytes(run, strchr(run, '@') ? strcspn(run, "@") : 0),
             pid);
    struct sockaddr_un address;
    socklen_t length = local_socket_address(&address, name);
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || attach(fd, (struct sockaddr *)&address, length) == 0)
        return fd;
    close(fd);
    return -1;
}

static int bind_name(int fd, const struct sockaddr *address, socklen_t length)
{
    return bind(fd, address, length);
}

static int find_name(int fd, const struct sockaddr *address, socklen_t length)
{
    return connect(fd, address, length);
}

int heartbeat_bind(const char *file_path)
{
    return open_socket(file_path, getpid(), bind_name);
}

struct heartbeat heartbeat_now(bool is_bound)
{
    return (struct heartbeat){is_bound ? namespace_id() : 0, getpid(),
                              clock_read_ns(CLOCK_REALTIME)};
}

bool heartbeat_is_alive(const struct heartbeat *last, const char *file_path)
{
    if (!last->namespace_id || last->namespace_id != namespace_id())
        return last->wall_ns > clock_read_ns(CLOCK_REALTIME) - MAX_SILENCE_NS &&
               last->wall_ns < clock_read_ns(CLOCK_REALTIME) + MAX_SILENCE_NS;
    int fd = open_socket(file_path, last->pid, find_name);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}
