#include "record/control/mailbox.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/os/debug_log.h"
#include "base/os/thread.h"

/* A large job polls less often, to spare its file server. */
#define MIN_POLL_PERIOD_NS (50 * NS_PER_MS)
#define MAX_POLL_PERIOD_NS (10 * NS_PER_S)
#define POLL_NS_PER_RANK (5 * NS_PER_MS)

struct mailbox {
    char *command_path, *reply_path;
    bool removes_command, has_thread;
    int64_t period_ns;
    pthread_t thread;

    pthread_mutex_t lock; /* guards what follows */
    pthread_cond_t changed;
    struct control_command command;
    int64_t taken_id;
    struct control_reply reply;
    bool has_reply, closing;
};

static void read_command(struct mailbox *mailbox)
{
    int fd = open(mailbox->command_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    struct control_command command;
    if (control_command_read(fd, &command)) {
        pthread_mutex_lock(&mailbox->lock);
        mailbox->command = command;
        pthread_mutex_unlock(&mailbox->lock);
    }
    close(fd);
}

static void *exchange(void *context)
{
    struct mailbox *mailbox = context;
    for (bool closing = false; !closing;) {
        struct timespec due = ns_to_timespec(clock_now_ns() + mailbox->period_ns);
        pthread_mutex_lock(&mailbox->lock);
        if (!mailbox->closing && !mailbox->has_reply)
            pthread_cond_timedwait(&mailbox->changed, &mailbox->lock, &due);
        struct control_reply reply = mailbox->reply;
        bool has_reply = mailbox->has_reply;
        mailbox->has_reply = false;
        closing = mailbox->closing;
        pthread_mutex_unlock(&mailbox->lock);
        if (has_reply && !control_reply_write(mailbox->reply_path, &reply))
            DEBUG_LOG("recorder", "cannot write %s: %m", mailbox->reply_path);
        read_command(mailbox);
    }
    return NULL;
}

static void create_empty(const char *path)
{
    int fd = control_file_open(path);
    if (fd >= 0)
        close(fd);
    else
        DEBUG_LOG("recorder", "cannot create %s: %m", path);
}

struct mailbox *mailbox_open(const char *path, const struct job_identity *identity)
{
    const char *name = strrchr(path, '/') + 1;
    char *folder = new_string("%.*s", (int)(name - path - 1), path);
    struct mailbox *mailbox = new_array(1, sizeof *mailbox);
    *mailbox = (struct mailbox){
        control_command_path(folder, name), control_reply_path(folder, name),
        .removes_command = identity->rank <= 0,
        .period_ns =
            MAX(MIN(identity->ranks, MAX_POLL_PERIOD_NS / POLL_NS_PER_RANK) * POLL_NS_PER_RANK,
                MIN_POLL_PERIOD_NS),
        .lock = PTHREAD_MUTEX_INITIALIZER};
    free(folder);
    monotonic_cond_init(&mailbox->changed);
    create_empty(mailbox->command_path);
    create_empty(mailbox->reply_path);
    read_command(mailbox);
    mailbox->has_thread = thread_start(&mailbox->thread, "control", exchange, mailbox);
    if (!mailbox->has_thread)
        DEBUG_LOG("recorder", "cannot start a thread, so `ergtrace control` gets no answer");
    return mailbox;
}

bool mailbox_take(struct mailbox *mailbox, struct control_command *command)
{
    pthread_mutex_lock(&mailbox->lock);
    bool is_new = mailbox->command.id != mailbox->taken_id;
    *command = mailbox->command;
    mailbox->taken_id = command->id;
    pthread_mutex_unlock(&mailbox->lock);
    return is_new;
}

void mailbox_reply(struct mailbox *mailbox, const struct control_reply *reply)
{
    pthread_mutex_lock(&mailbox->lock);
    mailbox->reply = *reply;
    mailbox->has_reply = true;
    pthread_cond_signal(&mailbox->changed);
    pthread_mutex_unlock(&mailbox->lock);
}

void mailbox_close(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->lock);
    mailbox->closing = true;
    pthread_cond_signal(&mailbox->changed);
    pthread_mutex_unlock(&mailbox->lock);
    if (mailbox->has_thread)
        pthread_join(mailbox->thread, NULL);
    unlink(mailbox->reply_path);
    if (mailbox->removes_command)
        unlink(mailbox->command_path);
    pthread_cond_destroy(&mailbox->changed);
    free(mailbox->command_path);
    free(mailbox->reply_path);
    free(mailbox);
}
