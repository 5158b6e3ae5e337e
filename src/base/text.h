/* String helpers, including the escaping of user text such as kernel names, which can hold any
 * bytes. */
#pragma once

#include <stdbool.h>
#include <string.h>

#include "base/error.h"

/* A copy that is valid UTF-8: stray bytes become \xNN. */
char *text_valid_utf8(const char *text);
/* Like text_valid_utf8(), but also escapes control characters, so that the text cannot control a
 * terminal. */
char *text_printable(const char *text);
/* The number of characters in valid UTF-8. */
size_t text_width(const char *text);
/* Shortens valid UTF-8 in place to `width` characters: its start, three dots, and its last
 * `tail_width`. */
void text_truncate(char *text, size_t width, size_t tail_width);

/* snprintf() into an array, where truncation is intended. */
#define SET_TEXT(array, ...) set_text(array, sizeof(array), __VA_ARGS__)
PRINTF_LIKE(3) void set_text(char *text, size_t size, const char *format, ...);

/* Whether a comma-separated list, which may be NULL, contains the word. */
bool list_holds(const char *list, const char *word);

static inline bool utf8_is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* Of the first character of a text that is not empty. */
static inline size_t utf8_character_bytes(const char *text)
{
    size_t bytes = 1;
    while (utf8_is_continuation(text[bytes]))
        bytes++;
    return bytes;
}

static inline bool text_equal(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && text_equal(text + length - suffix_length, suffix);
}
