#include "trace/pieces/piece_name.h"

#include <ctype.h>

#include "base/memory.h"
#include "base/text.h"
#include "trace/codec/chunk.h"

#define MIN_DIGITS 6
#define MAX_DIGITS 8

size_t piece_stem_length(const char *name)
{
    if (!text_ends_with(name, FILE_SUFFIX))
        return strlen(name);
    size_t end = strlen(name) - strlen(FILE_SUFFIX), start = end;
    while (start && isdigit((unsigned char)name[start - 1]))
        start--;
    bool is_numbered = start > 1 && name[start - 1] == '.' && end - start >= MIN_DIGITS &&
                       end - start <= MAX_DIGITS;
    /* Only a recorder gives a name with @, so a user's "run.20240101.ergs" is no piece. */
    return is_numbered && strchr(basename(name), '@') ? start - 1 : end;
}

uint32_t piece_number(const char *name)
{
    const char *rest = name + piece_stem_length(name);
    return *rest ? (uint32_t)strtoul(rest + 1, NULL, 10) : 0;
}

char *piece_name(const char *name, uint32_t number)
{
    return new_string("%.*s.%0*u" FILE_SUFFIX, (int)piece_stem_length(name), name, MIN_DIGITS,
                      number);
}
