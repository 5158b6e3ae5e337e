/* Sends a command to the recorders of a running recording, and waits for their replies. */
#pragma once

#include "base/error.h"
#include "record/control/control_files.h"

struct control_order {
    const char *folder;
    bool switches; /* otherwise it only flushes */
    enum control_mode mode;
    int64_t duration_ns, timeout_ns;
};

struct control_outcome {
    int64_t recorders, tracing; /* that confirmed, and that are tracing now */
    int64_t processes;
    int64_t killed; /* recorders of the job that were killed before the command */
};

bool control_send(const struct control_order *order, struct control_outcome *outcome,
                  struct error *error);
