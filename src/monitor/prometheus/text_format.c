#include "monitor/prometheus/text_format.h"

#include <stdlib.h>

#include "base/text.h"

void text_format_help(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP ergtrace_%s %s\n# TYPE ergtrace_%s %s\n", name, help, name,
            text_ends_with(name, "_total") ? "counter" : "gauge");
}

void text_format_label(FILE *out, const char *lead, const char *name, const char *value)
{
    char *valid = text_valid_utf8(value);
    fprintf(out, "%s%s=\"", lead, name);
    for (const char *c = valid; *c; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n')
            fputc('\\', out);
        fputc(*c == '\n' ? 'n' : *c, out);
    }
    fputc('"', out);
    free(valid);
}
