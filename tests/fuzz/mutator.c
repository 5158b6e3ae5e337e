/* Beside libFuzzer's own mutations: a whole number in text becomes one at the end of a range. */
#include <ctype.h>

#include "base/stats/random.h"
#include "fuzz/harness.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static const char *const extremes[] = {
    "0", "1", "-1", "255", "9999", "2147483647", "4294967295", "1e18", "1e300", "-1e300", "1e-300",
    "nan", "inf",
    /* TIME_MAX_NS in four units, and the ends of int64_t in two */
    "4611686018", "4611686018427", "4611686018427387", "4611686018427387902",
    "-4611686018427387902", "9223372036854775", "9223372036854775807", "-9223372036854775808"};

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
    uint64_t random = seed;
    const char *extreme = extremes[random_bits(&random) % COUNT_OF(extremes)];
    size_t from = random_bits(&random) % (size + 1), length = strlen(extreme);
    while (from < size && !isdigit(data[from]))
        from++;
    if (from == size || size + length > room || random_bits(&random) % 2)
        return LLVMFuzzerMutate(data, size, room);
    size_t until = from;
    while (until < size && isdigit(data[until]))
        until++;
    while (from && isdigit(data[from - 1]))
        from--;
    memmove(data + from + length, data + until, size - until);
    memcpy(data + from, extreme, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return size - (until - from) + length;
}
