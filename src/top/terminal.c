#include "top/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/os/stop_signal.h"
#include "base/text.h"
#include "table/terminal/screen.h"

/* The alternate screen, without a cursor and without wrapping. */
#define ENTER_SCREEN "\033[?1049h\033[?25l\033[?7l"
#define LEAVE_SCREEN "\033[0m\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define ESCAPE_WAIT_MS 50 /* for the rest of a key's sequence */

static struct termios original;
static pid_t owner; /* the analysis forks, and its children must leave the terminal alone */
static volatile sig_atomic_t is_raw, must_suspend, was_continued;
static int wake_pipe[2] = {-1, -1};

static void write_all(const char *bytes, size_t size)
{
    while (size) {
        ssize_t written = write(STDOUT_FILENO, bytes, size);
        if (written < 0 && errno == EAGAIN)
            poll(&(struct pollfd){STDOUT_FILENO, POLLOUT}, 1, -1);
        else if (written < 0 && errno != EINTR)
            return;
        bytes += MAX(written, 0);
        size -= (size_t)MAX(written, 0);
    }
}

/* In the background, this stops the process until it is in the foreground again. */
static bool enter(void)
{
    struct termios raw = original;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    if (tcsetattr(STDIN_FILENO, TCSANOW, &raw) != 0)
        return false;
    is_raw = true;
    write_all(ENTER_SCREEN, strlen(ENTER_SCREEN));
    return true;
}

/* It is safe in a signal handler. */
void terminal_close(void)
{
    if (!is_raw || getpid() != owner)
        return;
    is_raw = false;
    write_all(LEAVE_SCREEN, strlen(LEAVE_SCREEN));
    tcsetattr(STDIN_FILENO, TCSANOW, &original);
}

static void on_event(int number)
{
    int saved_errno = errno;
    if (number == SIGTSTP)
        must_suspend = true;
    if (number == SIGCONT)
        was_continued = true;
    (void)!write(wake_pipe[1], "", 1);
    errno = saved_errno;
}

/* The handler has been reset, so the signal then has its usual effect. */
static void on_fatal(int number)
{
    terminal_close();
    raise(number);
}

static void listen_to_signals(void)
{
    static const int events[] = {SIGWINCH, SIGTSTP, SIGCONT};
    static const int fatal[] = {SIGQUIT, SIGSEGV, SIGBUS,  SIGFPE,  SIGILL,
                                SIGABRT, SIGXCPU, SIGUSR1, SIGUSR2, SIGALRM};
    for (size_t i = 0; i < COUNT_OF(events); i++)
        sigaction(events[i], &(struct sigaction){.sa_handler = on_event}, NULL);
    for (size_t i = 0; i < COUNT_OF(fatal); i++) {
        struct sigaction old;
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i],
                      &(struct sigaction){.sa_handler = on_fatal, .sa_flags = (int)SA_RESETHAND},
                      NULL);
    }
}

int terminal_open(struct error *error)
{
    owner = getpid();
    if (tcgetattr(STDIN_FILENO, &original) == 0 && pipe2(wake_pipe, O_CLOEXEC | O_NONBLOCK) == 0) {
        listen_to_signals();
        atexit(terminal_close); /* as when memory runs out */
        if (enter())
            return wake_pipe[1];
    }
    error_set(error, "cannot take over the terminal: %s; try --batch", strerror(errno));
    return -1;
}

static void suspend(void)
{
    must_suspend = false;
    terminal_close();
    struct sigaction ours;
    sigaction(SIGTSTP, &(struct sigaction){.sa_handler = SIG_DFL}, &ours);
    raise(SIGTSTP);
    sigaction(SIGTSTP, &ours, NULL);
    was_continued = true;
}

/* Returns KEY_NONE if no byte comes in time. */
static int read_byte(int timeout_ms)
{
    unsigned char byte;
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, timeout_ms) <= 0)
        return KEY_NONE;
    ssize_t count = read(STDIN_FILENO, &byte, 1);
    if (count < 0 && (errno == EINTR || errno == EAGAIN))
        return KEY_NONE;
    return count == 1 ? byte : KEY_HANGUP;
}

static int put_back = KEY_NONE;

/* Reads what follows an escape: CSI or SS3, any parameters, and a final byte (ECMA-48). */
static int read_sequence(void)
{
    static const struct {
        const char *ending;
        enum key key;
    } keys[] = {{"A", KEY_UP},        {"B", KEY_DOWN}, {"C", KEY_RIGHT},    {"D", KEY_LEFT},
                {"H", KEY_HOME},      {"F", KEY_END},  {"Z", KEY_BACK_TAB}, {"1~", KEY_HOME},
                {"7~", KEY_HOME},     {"4~", KEY_END}, {"8~", KEY_END},     {"5~", KEY_PAGE_UP},
                {"6~", KEY_PAGE_DOWN}};
    int byte = read_byte(ESCAPE_WAIT_MS);
    if (byte != '[' && byte != 'O') {
        put_back = byte;
        return KEY_ESCAPE;
    }
    char ending[16] = "";
    for (size_t length = 0; length + 1 < sizeof ending; length++) {
        if ((byte = read_byte(ESCAPE_WAIT_MS)) < ' ' || byte > '~')
            return KEY_NONE;
        ending[length] = (char)byte;
        if (byte >= '@')
            break;
    }
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (text_equal(ending, keys[i].ending))
            return keys[i].key;
    return KEY_NONE;
}

static int read_key(void)
{
    int byte = put_back != KEY_NONE ? put_back : read_byte(0);
    put_back = KEY_NONE;
    if (byte == KEY_ESCAPE)
        return read_sequence();
    return byte == '\r' ? KEY_ENTER : byte == '\b' ? KEY_BACKSPACE : byte;
}

int terminal_wait(int64_t timeout_ns)
{
    if (put_back != KEY_NONE)
        return read_key();
    struct pollfd inputs[] = {{STDIN_FILENO, POLLIN}, {wake_pipe[0], POLLIN}};
    poll(inputs, COUNT_OF(inputs), (int)(timeout_ns / NS_PER_MS));
    char drained[64];
    while (read(wake_pipe[0], drained, sizeof drained) > 0) {
    }
    if (must_suspend)
        suspend();
    /* The shell has had the terminal meanwhile. A process that is told to end does not retake it.
     */
    if ((was_continued || !is_raw) && !stop_asked_ns()) {
        was_continued = false;
        enter();
    }
    return is_raw && inputs[0].revents   ? read_key()
           : inputs[0].revents & POLLHUP ? KEY_HANGUP
                                         : KEY_NONE;
}

void terminal_show(const char *frame, size_t size)
{
    if (!is_raw)
        return;
    /* A line feed on the last line would scroll. */
    size -= size && frame[size - 1] == '\n';
    char *bytes = new_string(HOME "%.*s" CLEAR_BELOW, (int)size, frame);
    write_all(bytes, strlen(bytes));
    free(bytes);
}
