/* The program and the recorder share a socket pair. The recorder sends the name of its socket for
 * probes. The program shuts down its side, or dies, when it is done. The recorder closes its side
 * after the summary. */
#include "probe/backends/kokkos/standalone.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/debug_log.h"
#include "probe/backend.h"
#include "probe/support/probe_path.h"
#include "trace/ipc/messages.h"

#define TIMEOUT_MS 20000

static struct {
    int fd;
    ino_t inode; /* identifies the socket, since the program may close `fd` and reuse the number */
    pid_t owner;
} recorder;

/* This process's command line, with spaces between the arguments. */
static void read_command(char *command, size_t size)
{
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? -1 : read(fd, command, size - 1);
    if (fd >= 0)
        close(fd);
    for (ssize_t i = 0; i + 1 < length; i++)
        command[i] = (char)(command[i] ? command[i] : ' ');
    command[length > 0 ? length : 0] = '\0';
}

/* The recorder forks and its parent exits at once, so that the program's wait() never sees it. */
static int spawn_recorder(char *binary, int fd)
{
    char command[1024];
    read_command(command, sizeof command);
    char *words[] = {binary, (char[]){"record"}, (char[]){"--serve-stdin"}, (char[]){"--"}, command,
                     NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, fd, STDIN_FILENO);
    pid_t pid;
    int cause = posix_spawn(&pid, binary, &actions, NULL, words, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (cause == 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    return cause;
}

static ssize_t receive(char *text, size_t size)
{
    struct pollfd readable = {recorder.fd, POLLIN, 0};
    return TEMP_FAILURE_RETRY(poll(&readable, 1, TIMEOUT_MS)) == 1
               ? recv(recorder.fd, text, size, 0)
               : -1;
}

static ino_t inode_of(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

bool standalone_start(void)
{
    char path[PATH_MAX] = "", name[64] = "";
    int ends[2];
    if (!probe_relative_path("../../bin/ergtrace", path) ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) {
        perror("ergtrace: nothing is recorded");
        return false;
    }
    DEBUG_LOG("kokkos", ENV_RECORDER " is not set, so starting %s as the recorder", path);
    /* Keep it above 2, in case a standard stream is closed. */
    recorder.fd = fcntl(ends[0], F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    recorder.inode = inode_of(recorder.fd);
    close(ends[0]);
    int cause = spawn_recorder(path, ends[1]);
    close(ends[1]);
    if (cause)
        fprintf(stderr,
                "ergtrace: nothing is recorded: cannot run %s: %s; leave this library where "
                "it was installed\n",
                path, strerror(cause));
    if (receive(name, sizeof name - 1) <= 0) {
        DEBUG_LOG("kokkos", "the recorder did not answer");
        close(recorder.fd);
        return false;
    }
    recorder.owner = getpid();
    setenv(ENV_RECORDER, name, true);
    if (probe_relative_path(PROBE_FILE_NAME, path))
        setenv(ENV_PROBE, path, true);
    return true;
}

void standalone_finish(void)
{
    if (recorder.owner != getpid())
        return;
    recorder.owner = 0;
    backends_finish();
    unsetenv(ENV_RECORDER);
    if (inode_of(recorder.fd) != recorder.inode)
        return;
    shutdown(recorder.fd, SHUT_WR);
    receive(&(char){0}, 1);
    close(recorder.fd);
}
