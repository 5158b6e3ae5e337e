#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "probe/api/line_buffer.h"
#include "unit/unit.h"

static void check_number(uint64_t number)
{
    char text[80] = {0}, expected[80];
    struct line line = {text, text, text + sizeof text - 1};
    line_put_unsigned(&line, number);
    line_put(&line, " ");
    line_put_signed(&line, (int64_t)number);
    line_put(&line, " ");
    line_put_hexadecimal(&line, number);
    snprintf(expected, sizeof expected, "%" PRIu64 " %" PRId64 " 0x%" PRIx64, number,
             (int64_t)number, number);
    assert_string_equal(text, expected);
}

TEST(numbers_of_every_length_read_as_printf_writes_them)
{
    for (uint64_t power = 1; power; power <<= 1) {
        check_number(power - 1);
        check_number(power);
        check_number(0 - power);
    }
    for (uint64_t power = 1; power <= UINT64_MAX / 10; power *= 10) {
        check_number(10 * power - 1);
        check_number(10 * power);
    }
}

TEST(a_padded_text_is_cut_at_the_end_of_the_line)
{
    enum {
        LONGEST = 3 * LINE_PADDING_BYTES
    };
    char name[LONGEST + LINE_PADDING_BYTES], text[2 * sizeof name];
    for (size_t i = 0; i < sizeof name; i++)
        name[i] = (char)('a' + i % 26);
    for (size_t size = 0; size <= LONGEST; size++)
        for (size_t room = 0; room <= sizeof name; room++) {
            memset(text, '#', sizeof text);
            struct line line = {text, text, text + room};
            line_put_padded(&line, name, size);
            assert_int_equal(line_length(&line), MIN(size, room));
            assert_memory_equal(text, name, line_length(&line));
            for (size_t i = room; i < sizeof text; i++)
                assert_int_equal(text[i], '#');
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_of_every_length_read_as_printf_writes_them),
        cmocka_unit_test(a_padded_text_is_cut_at_the_end_of_the_line)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
