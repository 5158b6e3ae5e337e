/* A recorder's end of the control files. A thread of its own reads and writes them, so that a slow
 * file system never keeps the recorder from draining the rings. */
#pragma once

#include "record/control/control_files.h"
#include "trace/folder.h"

/* `path` is that of the recorder's file. A command that is there already can be taken at once. */
struct mailbox *mailbox_open(const char *path, const struct job_identity *identity);
/* Returns true once for each new command. */
bool mailbox_take(struct mailbox *mailbox, struct control_command *command);
void mailbox_reply(struct mailbox *mailbox, const struct control_reply *reply);
/* Removes the files. */
void mailbox_close(struct mailbox *mailbox);
