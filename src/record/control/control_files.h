/* The files in a recording's folder through which `ergtrace control` reaches its recorders: one
 * command for the run, and a reply from each recorder. They are hidden, and are overwritten in
 * place, because NFS clients cache names for up to a minute but check a file's content on open. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum control_mode {
    CONTROL_SCHEDULED, /* as the options of `record` say */
    CONTROL_ON,
    CONTROL_OFF,
};

/* It holds the whole state, so a rank that starts late, or misses a command, needs no history. */
struct control_command {
    int64_t id;
    int64_t switch_id; /* of the last command that set the mode; 0 if none has */
    enum control_mode mode;
    int64_t duration_ns; /* of CONTROL_ON; 0 for no limit */
};

struct control_reply {
    int64_t id;
    bool done, refused;
    bool tracing;
    int64_t processes;
    char problem[700]; /* why it was refused, is not done, or did not work in some process */
};

/* These take the name of any file that the recorder wrote, and return a new string. */
char *control_command_path(const char *folder, const char *file_name);
char *control_reply_path(const char *folder, const char *file_name);

/* Opens or creates a file for writing. Returns -1 with errno set on failure. */
int control_file_open(const char *path);
/* Reading returns false for a file that is missing, empty or half written. */
bool control_command_read(int fd, struct control_command *command);
bool control_command_write(int fd, const struct control_command *command);
bool control_reply_read(const char *path, struct control_reply *reply);
bool control_reply_write(const char *path, const struct control_reply *reply);
