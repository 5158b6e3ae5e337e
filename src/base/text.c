#include "base/text.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>

#include "base/memory.h"

/* The length of the character at `text`, or 0 if it is not valid UTF-8 (RFC 3629). */
static size_t decode(const char *text, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    unsigned char lead = (unsigned char)text[0];
    *code = lead;
    if (lead < 0x80)
        return 1;
    if (lead < 0xc0 || lead >= 0xf8)
        return 0;
    size_t length = 2 + (lead >= 0xe0) + (lead >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (!utf8_is_continuation(text[i]))
            return 0;
        *code = *code << 6 | ((unsigned char)text[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code < 0xe000;
    return *code >= smallest[length] && *code <= 0x10ffff && !surrogate ? length : 0;
}

static bool is_control(uint32_t code)
{
    bool changes_direction =
        (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || changes_direction;
}

static char *escaped(const char *text, bool controls_too)
{
    char *copy = new_array(strlen(text) + 1, 4), *out = copy;
    while (*text) {
        uint32_t code;
        size_t length = decode(text, &code);
        if (length == 0 || (controls_too && is_control(code))) {
            out += sprintf(out, "\\x%02x", (unsigned char)*text++);
        } else {
            out = mempcpy(out, text, length);
            text += length;
        }
    }
    return resize_array(copy, (size_t)(out - copy) + 1, 1);
}

char *text_valid_utf8(const char *text)
{
    return escaped(text, false);
}

char *text_printable(const char *text)
{
    return escaped(text, true);
}

size_t text_width(const char *text)
{
    size_t width = 0;
    for (; *text; text++)
        width += !utf8_is_continuation(*text);
    return width;
}

static char *skip_characters(char *text, size_t count)
{
    for (size_t skipped = 0; skipped < count; skipped += !utf8_is_continuation(*text))
        text++;
    return text;
}

void text_truncate(char *text, size_t width, size_t tail_width)
{
    size_t whole_width = text_width(text);
    if (width < tail_width + 3 || whole_width <= width)
        return;
    char *tail = skip_characters(text, whole_width - tail_width);
    char *dots = memset(skip_characters(text, width - tail_width - 3), '.', 3);
    memmove(dots + 3, tail, strlen(tail) + 1);
}

bool list_holds(const char *list, const char *word)
{
    for (const char *at = list; at && *at;) {
        size_t length = strcspn(at, ",");
        if (length == strlen(word) && strncmp(at, word, length) == 0)
            return true;
        at += length + (at[length] == ',');
    }
    return false;
}

void set_text(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
}
