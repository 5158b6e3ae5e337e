/* Whether each probe back end, and each option of `record` that needs a library, can work here. */
#pragma once

/* `verdict` is "ready" or "blocked". `text` says what was found, or the cause and the remedy. */
void probe_check_all(void (*report)(const char *name, const char *verdict, const char *text));
