/* Flushes the back ends when the program calls _exit(), which runs no atexit() handler. */
#pragma once

/* Affects only the libraries that are loaded now. */
void exit_hook_install(void);
