/* The recorded program: starting it, passing signals on to it, and learning how it ended. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

struct child {
    pid_t pid;
    int signal_fd; /* readable when child_handle_signals() has work */
    bool ended;
    int exit_status;  /* as a shell gives it: 128 + N for signal N */
    bool interrupted; /* a signal asked for the end */

    bool adopted;
    int gate_fd, witness_fd;
    pid_t witness_pid;
};

/* Runs in the child, just before the exec. */
typedef void child_setup(void *context, int64_t start_ns);

/* Why execvp() would not find or may not run it, as an errno; or 0. */
int child_exec_error(const char *program);
/* Forks a child that waits. Call it before opening anything that the program must not inherit, and
 * before starting threads. From here on this process gets its signals through `signal_fd`. */
bool child_prepare(struct child *child, char *const *command, child_setup *setup, void *context,
                   struct error *error);
/* In place of that, for a program that started this process, with a socket as its stdin. It has
 * ended when it shuts that. Returns in a new process, which is no child of the program's. */
bool child_adopt(struct child *child, struct error *error);
/* Lets an adopted one go on, and tells it where its probes are to call. */
void child_send_socket_name(const struct child *child, const char *socket_name);
/* Lets any other run the command. On failure it has ended, with status 127 or 126 as in a shell. */
bool child_start(struct child *child, const char *program, int64_t start_ns, struct error *error);
void child_handle_signals(struct child *child);
/* A child that was never started ends without running the command. */
void child_close(struct child *child);
