/* See numba/cuda/itanium_mangler.py. A demangled name looks like this:
 *
 *     __main__::add[abi:v1][abi:cw51cXTLSU...](Array<float, 1, C, mutable, aligned>, long long)
 *
 * The first tag counts the compilations in the process, and the second holds the compiler's flags.
 */
#include "symbol/numba_names.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

#define COUNTER_TAG "[abi:v"
#define FLAGS_TAG "][abi:"
#define MIN_FLAGS_LENGTH 16 /* libc++ has tags like the first, but none this long */
#define MAX_DIMENSIONS 32

/* Where one begins like another, the longer comes first. */
static const char *const words[][2] = {
    {"__main__::", ""},
    {"cudapy::", ""},
    {"_3clocals_3e::", ""},
    {"_3clambda_3e", "lambda"},
    {"unsigned long long", "uint64"},
    {"unsigned int", "uint32"},
    {"unsigned short", "uint16"},
    {"unsigned char", "uint8"},
    {"long long", "int64"},
    {"int", "int32"},
    {"short", "int16"},
    {"signed char", "int8"},
    {"double", "float64"},
    {"float", "float32"},
    {"half", "float16"},
};
#define SCOPE_WORDS 4 /* the others are types */

static bool is_word_part(char c)
{
    return isalnum((unsigned char)c) || c == '_';
}

/* Copies a word or a character, or its replacement among the first `count`. Returns what follows.
 */
static const char *put_word(FILE *out, const char *text, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(words[i][0]);
        if (text_starts_with(text, words[i][0]) &&
            !(is_word_part(text[length - 1]) && is_word_part(text[length]))) {
            fputs(words[i][1], out);
            return text + length;
        }
    }
    bool in_word = is_word_part(*text);
    do
        fputc(*text++, out);
    while (in_word && is_word_part(*text));
    return text;
}

/* Writes ", 2, C, mutable, aligned>" in Numba's notation, as "[:,::1]". Returns what follows, or
 * NULL if the text is something else. */
static const char *put_dimensions(FILE *out, const char *text)
{
    if (!text_starts_with(text, ", ") || !isdigit((unsigned char)text[2]))
        return NULL;
    char *rest;
    long count = strtol(text + 2, &rest, 10);
    const char *end = strchr(rest, '>');
    if (!end || count > MAX_DIMENSIONS || !text_starts_with(rest, ", ") ||
        !text_starts_with(end - strlen("aligned"), "aligned"))
        return NULL;
    long contiguous = rest[2] == 'C' ? count - 1 : rest[2] == 'F' ? 0 : -1;
    fputc('[', out);
    for (long i = 0; i < count; i++)
        fprintf(out, "%s%s", i ? "," : "", i == contiguous ? "::1" : ":");
    fputc(']', out);
    return end + 1;
}

static void put_types(FILE *out, const char *text, const char *end)
{
    while (text < end) {
        const char *after_array = put_dimensions(out, text);
        if (after_array)
            text = after_array;
        else if (text_starts_with(text, "Array<"))
            text += strlen("Array<");
        else
            text = put_word(out, text, COUNT_OF(words));
    }
}

char *numba_name(const char *demangled)
{
    const char *tags = strstr(demangled, COUNTER_TAG);
    const char *flags = tags ? strchr(tags, ']') : NULL;
    if (!flags || !text_starts_with(flags, FLAGS_TAG) ||
        strcspn(flags + strlen(FLAGS_TAG), "]") < MIN_FLAGS_LENGTH)
        return NULL;
    char *name = NULL;
    size_t size;
    FILE *out = open_memstream(&name, &size);
    if (!out)
        return NULL;
    for (const char *text = demangled; text < tags;)
        text = put_word(out, text, SCOPE_WORDS);
    /* As template arguments, which tables keep, since they tell specialisations apart. */
    const char *types = strchr(flags, '(');
    if (types && types[1] != ')') {
        fputc('<', out);
        put_types(out, types + 1, types + strlen(types) - 1);
        fputc('>', out);
    }
    fclose(out);
    return name;
}
