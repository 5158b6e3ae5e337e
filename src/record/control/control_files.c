#include "record/control/control_files.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/struct_json.h"
#include "base/text.h"
#include "trace/folder.h"

#define MAX_FILE_BYTES 8192

static const char *const modes[] = {
    [CONTROL_SCHEDULED] = "scheduled", [CONTROL_ON] = "on", [CONTROL_OFF] = "off", NULL};

static const struct field command_fields[] = {FIELD(struct control_command, id),
                                              FIELD(struct control_command, switch_id),
                                              ENUM_FIELD(struct control_command, mode, modes),
                                              FIELD(struct control_command, duration_ns),
                                              {0}};

static const struct field reply_fields[] = {FIELD(struct control_reply, id),
                                            FIELD(struct control_reply, done),
                                            FIELD(struct control_reply, refused),
                                            FIELD(struct control_reply, tracing),
                                            FIELD(struct control_reply, processes),
                                            FIELD(struct control_reply, problem),
                                            {0}};

char *control_command_path(const char *folder, const char *file_name)
{
    return new_string("%s/.command@%.*s", folder, (int)strcspn(file_name, "@"), file_name);
}

char *control_reply_path(const char *folder, const char *file_name)
{
    struct file_label label = folder_read_label(file_name);
    return new_string("%s/.reply@%s@%ld@%d", folder, label.host, label.rank, label.pid);
}

int control_file_open(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
}

static bool read_fields(int fd, const struct field *fields, void *record)
{
    char text[MAX_FILE_BYTES];
    ssize_t size = pread(fd, text, sizeof text, 0);
    json_t *json = size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;
    bool is_whole = json_is_object(json);
    if (is_whole)
        fields_from_json(fields, record, json);
    json_decref(json);
    return is_whole;
}

/* Truncating first keeps a reader from seeing a mix of two versions. */
static bool write_fields(int fd, const struct field *fields, const void *record)
{
    char text[MAX_FILE_BYTES];
    json_t *json = fields_to_json(fields, record, json_object());
    size_t size = json_dumpb(json, text, sizeof text, JSON_COMPACT);
    json_decref(json);
    return size <= sizeof text && ftruncate(fd, 0) == 0 &&
           pwrite(fd, text, size, 0) == (ssize_t)size;
}

bool control_command_read(int fd, struct control_command *command)
{
    struct control_command found = {0};
    if (!read_fields(fd, command_fields, &found) || found.mode > CONTROL_OFF ||
        found.duration_ns < 0 || found.duration_ns > TIME_MAX_NS)
        return false;
    *command = found;
    return true;
}

bool control_command_write(int fd, const struct control_command *command)
{
    /* The client keeps the file open for its lock, so closing does not send it to a file server. */
    return write_fields(fd, command_fields, command) && (fsync(fd) == 0 || errno == EINVAL);
}

bool control_reply_read(const char *path, struct control_reply *reply)
{
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    *reply = (struct control_reply){0};
    bool is_whole = read_fields(fd, reply_fields, reply);
    close(fd);
    return is_whole;
}

bool control_reply_write(const char *path, const struct control_reply *reply)
{
    int fd = control_file_open(path);
    bool written = fd >= 0 && write_fields(fd, reply_fields, reply);
    return fd >= 0 && close(fd) == 0 && written;
}
