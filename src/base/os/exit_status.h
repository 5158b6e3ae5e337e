/* Exit statuses as a shell gives them. */
#pragma once

#include <errno.h>
#include <sys/wait.h>

#define STATUS_NOT_EXECUTABLE 126
#define STATUS_NOT_FOUND 127

static inline int status_of_failed_exec(int cause)
{
    return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
}

static inline int status_of_wait(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}
