#include "base/os/stop_signal.h"

#include <signal.h>
#include <stdatomic.h>

#include "base/clock.h"

static _Atomic int64_t asked_ns;

static void on_signal(int number)
{
    (void)number;
    if (!asked_ns)
        asked_ns = clock_now_ns();
}

void stop_listen(void)
{
    /* Without SA_RESTART, so that a sleep ends. */
    struct sigaction action = {.sa_handler = on_signal}, hangup;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int64_t stop_asked_ns(void)
{
    return asked_ns;
}
