/* The terminal in full-screen mode. It is restored however the process ends or is suspended, short
 * of SIGKILL and SIGSTOP. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* A key is one of these, or a byte. */
enum key {
    KEY_NONE = -1,
    KEY_TAB = '\t',
    KEY_ENTER = '\n',
    KEY_ESCAPE = 0x1b,
    KEY_BACKSPACE = 0x7f,
    KEY_UP = 256,
    KEY_DOWN,
    KEY_LEFT,
    KEY_RIGHT,
    KEY_HOME,
    KEY_END,
    KEY_PAGE_UP,
    KEY_PAGE_DOWN,
    KEY_BACK_TAB,
    KEY_HANGUP, /* the terminal is gone */
};

/* Returns a descriptor to which another thread may write, to end terminal_wait(); or -1. */
int terminal_open(struct error *error);
void terminal_close(void);

/* Returns the next key. Returns KEY_NONE after the time, a signal or a write to the descriptor. */
int terminal_wait(int64_t timeout_ns);
/* Replaces the screen's content with these lines. */
void terminal_show(const char *frame, size_t size);
