/* A real cubin, damaged. The recording's checksums do not vouch for what a program put there. */
#include <stdio.h>

#include "base/stats/random.h"
#include "symbol/device_code.h"
#include "unit/unit.h"

#define TRIALS 3000

static uint8_t original[1 << 20];
static size_t original_size;

static size_t count_frames(const uint8_t *bytes, size_t size)
{
    struct device_code *code = device_code_open(bytes, size);
    frame_vec frames = {0};
    for (uint64_t offset = 0; code && offset < 1024; offset += 64)
        device_code_look_up(code, "refine", offset, &frames);
    size_t count = 0;
    VEC_EACH (frame, &frames)
        count += strlen(frame->function) && strlen(frame->file);
    VEC_FREE(&frames);
    device_code_close(code);
    return count;
}

TEST(damage_costs_lines_and_nothing_else)
{
    size_t whole = count_frames(original, original_size), harmed = 0;
    assert_true(whole > 0);
    uint64_t random = 3;
    for (int trial = 0; trial < TRIALS; trial++) {
        uint8_t *bytes = copy_array(original, original_size, 1);
        for (int i = 0; i < 1 + trial % 30; i++)
            bytes[random_bits(&random) % original_size] = (uint8_t)random_bits(&random);
        size_t size = trial % 10 ? original_size : random_bits(&random) % original_size;
        harmed += count_frames(bytes, size) != whole;
        free(bytes);
    }
    assert_true(harmed > TRIALS / 10);
}

int main(int argc, char **argv)
{
    const char *slash = strrchr(argv[0], '/');
    char *path = new_string("%.*sorigins.cubin", slash ? (int)(slash + 1 - argv[0]) : 0, argv[0]);
    FILE *file = fopen(path, "r");
    free(path);
    if (file) {
        original_size = fread(original, 1, sizeof original, file);
        fclose(file);
    }
    const struct CMUnitTest tests[] = {cmocka_unit_test(damage_costs_lines_and_nothing_else)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
