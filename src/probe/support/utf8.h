/* UTF-8 encoding that does not depend on the program's locale. */
#pragma once

#include <stdint.h>

#define UTF8_MAX_BYTES 4

/* Writes one code point, and returns the end of what it wrote. */
static inline char *utf8_put(char *out, uint32_t point)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    point = point > 0x10ffff ? 0xfffd : point;
    int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    *out++ = (char)(leads[tail] | point >> 6 * tail);
    while (tail--)
        *out++ = (char)(0x80 | (point >> 6 * tail & 0x3f));
    return out;
}
