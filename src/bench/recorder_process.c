#include "bench/recorder_process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os/exit_status.h"
#include "bench/protocol/trial_messages.h"

static _Noreturn void exec_in_child(char *const *command, int journal_fd, pid_t parent)
{
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    signal(SIGTERM, SIG_DFL);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (getppid() != parent) /* the parent died before the prctl() */
        _exit(STATUS_NOT_EXECUTABLE);
    if (journal_fd != NO_JOURNAL) {
        dup2(journal_fd, JOURNAL_FD);
        fcntl(JOURNAL_FD, F_SETFD,
              0); /* dup2() keeps FD_CLOEXEC if both descriptors are the same */
    }
    dup2(STDERR_FILENO, STDOUT_FILENO); /* our stdout carries only the results */
    execv(command[0], command);
    perror(command[0]);
    _exit(STATUS_NOT_EXECUTABLE);
}

pid_t recorder_process_start(char *const *command, int journal_fd, struct error *error)
{
    pid_t parent = getpid(), pid = fork();
    if (pid == 0)
        exec_in_child(command, journal_fd, parent);
    if (pid < 0)
        error_set(error, "cannot start the recorder: %s", strerror(errno));
    return pid;
}

int recorder_process_wait(pid_t pid)
{
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
    return status_of_wait(status);
}
