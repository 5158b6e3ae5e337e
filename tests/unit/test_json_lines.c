#include "table/json_lines.h"

#include <string.h>

#include "base/clock.h"
#include "unit/unit.h"

struct row {
    char name[9];
    double joules;
    int64_t pid;
    bool counted;
};

static const struct field columns[] = {FIELD(struct row, name),
                                       FIELD(struct row, joules),
                                       FIELD(struct row, pid),
                                       FIELD(struct row, counted),
                                       {0}};

static void assert_line_has(struct row row, const char *part)
{
    char line[512] = "";
    FILE *out = fmemopen(line, sizeof line, "w");
    json_lines_print_row(out, (struct json_lines_head){"s", 5 * NS_PER_S, "node"}, columns, &row);
    fclose(out);
    json_t *parsed = json_loads(line, 0, NULL);
    assert_true(json_is_real(json_object_get(parsed, "joules")));
    json_decref(parsed);
    if (!strstr(line, part))
        fail_msg("%s lacks %s", line, part);
}

TEST(a_line_has_the_head_and_then_the_columns)
{
    assert_line_has((struct row){"gemm", 3, 7, true},
                    "{\"schema\":\"s\",\"timestamp\":5.000,\"host\":\"node\",\"name\":\"gemm    \","
                    "\"joules\":3.0,\"joules_known\":true,\"pid\":7,\"counted\":true}\n");
}

TEST(reals_have_a_point_and_no_exponent)
{
    assert_line_has((struct row){.joules = 0}, ":0.0,");
    assert_line_has((struct row){.joules = 1.25e-9}, ":0.00000000125,");
    assert_line_has((struct row){.joules = 4e15}, ":4000000000000000.0,");
}

TEST(an_unknown_real_is_flagged)
{
    assert_line_has((struct row){.joules = NAN}, ":-1.0,\"joules_known\":false");
    assert_line_has((struct row){.joules = INFINITY}, ":-1.0,\"joules_known\":false");
}

TEST(texts_keep_their_length_and_whole_characters)
{
    assert_line_has((struct row){"\"\\\"\\\""}, ":\"\\\"\\\\\\\"\\\\\",");
    assert_line_has((struct row){"\"abcde\xc3\xa9"}, ":\"\\\"abcde \",");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_line_has_the_head_and_then_the_columns),
        cmocka_unit_test(reals_have_a_point_and_no_exponent),
        cmocka_unit_test(an_unknown_real_is_flagged),
        cmocka_unit_test(texts_keep_their_length_and_whole_characters)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
