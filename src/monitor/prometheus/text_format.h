/* Prometheus's text format. */
#pragma once

#include <stdio.h>

/* The lines that introduce `ergtrace_NAME`. It is a counter if its name ends with _total. */
void text_format_help(FILE *out, const char *name, const char *help);
/* `lead` is "{" or ",". */
void text_format_label(FILE *out, const char *lead, const char *name, const char *value);
