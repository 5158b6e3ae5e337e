/* Text in a fixed buffer, without printf's cost or the program's locale. What does not fit is cut.
 */
#pragma once

#include <stdint.h>
#include <string.h>

#define LINE_PADDING_BYTES 32

struct line {
    char *begin, *at, *end;
};

static inline size_t line_length(const struct line *line)
{
    return (size_t)(line->at - line->begin);
}

__attribute__((always_inline)) static inline void line_put_bytes(struct line *line,
                                                                 const char *bytes, size_t size)
{
    size_t room = (size_t)(line->end - line->at);
    if (size && size <= room)
        line->at = mempcpy(line->at, bytes, size);
    else if (size && room)
        line->at = mempcpy(line->at, bytes, room);
}

/* For a text after which LINE_PADDING_BYTES may be read: copies of a fixed size are faster. */
static inline void line_put_padded(struct line *line, const char *text, size_t size)
{
    char *at = line->at;
    if (size + LINE_PADDING_BYTES > (size_t)(line->end - at))
        return line_put_bytes(line, text, size);
    for (size_t done = 0; done < size; done += LINE_PADDING_BYTES)
        memcpy(at + done, text + done, LINE_PADDING_BYTES);
    line->at = at + size;
}

/* Inlined, a literal takes one store. */
__attribute__((always_inline)) static inline void line_put(struct line *line, const char *text)
{
    line_put_bytes(line, text, strlen(text));
}

__attribute__((always_inline)) static inline void
line_put_digits(struct line *line, uint64_t number, unsigned base, size_t count)
{
    if (count > (size_t)(line->end - line->at))
        return;
    char *digit = line->at += count;
    for (; count--; number /= base)
        *--digit = "0123456789abcdef"[number % base];
}

static inline void line_put_unsigned(struct line *line, uint64_t number)
{
    size_t count = 1;
    for (uint64_t rest = number; rest /= 10;)
        count++;
    line_put_digits(line, number, 10, count);
}

static inline void line_put_signed(struct line *line, int64_t number)
{
    if (number < 0)
        line_put(line, "-");
    line_put_unsigned(line, number < 0 ? 0 - (uint64_t)number : (uint64_t)number);
}

static inline void line_put_hexadecimal(struct line *line, uint64_t number)
{
    line_put(line, "0x");
    size_t bits = 64 - (size_t)__builtin_clzll(number | 1);
    line_put_digits(line, number, 16, (bits + 3) / 4);
}

/* Up to a NUL or `size` bytes, as C would write it. Readers escape whatever else is unprintable. */
static inline void line_put_quoted(struct line *line, const char *text, size_t size)
{
    line_put(line, "\"");
    for (size_t i = 0; i < size && text[i]; i++) {
        if (text[i] == '"' || text[i] == '\\' || text[i] == '\n')
            line_put(line, "\\");
        line_put_bytes(line, text[i] == '\n' ? "n" : &text[i], 1);
    }
    line_put(line, "\"");
}
