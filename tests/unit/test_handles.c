#include "base/stats/random.h"
#include "probe/device/handle_map.h"
#include "unit/unit.h"

#define KEYS 500

TEST(a_table_agrees_with_an_array)
{
    static struct handles handles;
    static char keys[KEYS], values[KEYS];
    void *expected[KEYS] = {0};
    uint64_t random = 3;
    for (int step = 0; step < 200000; step++) {
        size_t key = random_bits(&random) % KEYS;
        assert_ptr_equal(handles_get(&handles, &keys[key]), expected[key]);
        if (random_bits(&random) % 2) {
            expected[key] = &values[step % KEYS];
            assert_true(handles_put(&handles, &keys[key], expected[key]));
        } else {
            assert_ptr_equal(handles_remove(&handles, &keys[key]), expected[key]);
            expected[key] = NULL;
        }
    }
}

TEST(a_name_is_kept_once)
{
    char name[] = "scale";
    const char *kept = handles_keep_name(name);
    name[0] = 'S';
    assert_string_equal(handles_keep_name(name), "Scale");
    assert_ptr_equal(handles_keep_name("scale"), kept);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_table_agrees_with_an_array),
                                       cmocka_unit_test(a_name_is_kept_once)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
