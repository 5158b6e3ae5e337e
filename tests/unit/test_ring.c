#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "base/stats/random.h"
#include "trace/ipc/ring.h"
#include "unit/unit.h"

#define CAPACITY 4096
#define MIN_OFFERED 300000
#define MIN_SENT 3000

static struct ring producer, consumer;
static uint64_t offered;
static _Alignas(8) char message[RING_MAX_MESSAGE_BYTES];

static int open_ring(void **state)
{
    int fd = ring_create(&producer, CAPACITY);
    return !ring_attach(&consumer, fd, false) || close(fd);
}

static int close_ring(void **state)
{
    ring_close(&producer);
    ring_close(&consumer);
    return 0;
}

/* Every other one is written in place, where that is possible. */
static bool send_number(uint64_t number)
{
    static const char tail[] = "abcdefghijklmnopqrstuvwxyz";
    uint32_t tail_size = number % 26;
    unsigned char *place = number % 2 ? ring_claim(&producer, 7, sizeof number + tail_size) : NULL;
    if (!place)
        return ring_write(&producer, 7, &number, sizeof number, tail, tail_size);
    memcpy(mempcpy(place, &number, sizeof number), tail, tail_size);
    ring_commit(&producer);
    return true;
}

/* Until the ring has gone round many times, however the threads are scheduled. */
static void *offer(void *unused)
{
    for (uint64_t sent = 0; offered < MIN_OFFERED || sent < MIN_SENT; offered++) {
        if (send_number(offered))
            sent++;
        else
            atomic_fetch_add_explicit(&producer.shared->lost_events, 1, memory_order_relaxed);
    }
    atomic_store_explicit(&producer.shared->finished, true, memory_order_release);
    return unused;
}

TEST(offered_is_received_plus_lost)
{
    /* ThreadSanitizer knows memory by its address, so both sides must use one mapping. */
    struct ring reader = producer;
    pthread_t thread;
    pthread_create(&thread, NULL, offer, NULL);
    uint64_t received = 0, next = 0, number;
    uint32_t type;
    size_t size;
    for (bool last = false; !last;) {
        last = reader.shared->finished;
        for (; ring_read(&reader, &type, message, &size) == RING_MESSAGE; received++) {
            memcpy(&number, message, sizeof number);
            assert_true(type == 7 && number >= next && size == sizeof number + number % 26);
            assert_true(number % 26 == 0 || message[size - 1] == (char)('a' + number % 26 - 1));
            next = number + 1;
        }
    }
    pthread_join(thread, NULL);
    assert_true(received >= MIN_SENT);
    assert_int_equal(received + consumer.shared->lost_events, offered);
}

TEST(full_ring_refuses_and_recovers)
{
    uint32_t type;
    size_t size;
    assert_true(ring_write(&producer, 1, message, CAPACITY - 8, NULL, 0));
    assert_false(ring_write(&producer, 1, message, 0, NULL, 0));
    assert_int_equal(ring_read(&consumer, &type, message, &size), RING_MESSAGE);
    assert_true(ring_write(&producer, 1, message, 100, NULL, 0));
}

TEST(scribbles_are_caught_within_bounds)
{
    uint64_t random = 1;
    uint32_t type;
    size_t size, corrupt = 0;
    for (int trial = 0; trial < 2000; trial++) {
        for (size_t i = 0; i < CAPACITY; i++)
            consumer.shared->bytes[i] =
                random_bits(&random) % 4 ? 0 : (unsigned char)random_bits(&random);
        consumer.shared->written = consumer.position + random_bits(&random) % (2 * CAPACITY);
        enum ring_status status;
        while ((status = ring_read(&consumer, &type, message, &size)) == RING_MESSAGE)
            assert_true(size < CAPACITY);
        corrupt += status == RING_CORRUPT;
    }
    assert_true(corrupt > 1000);
}

TEST(memory_that_could_shrink_is_refused)
{
    int ends[2];
    struct ring ring;
    require(pipe(ends) == 0);
    assert_false(ring_attach(&ring, ends[0], false));
    assert_false(ring_attach(&ring, -1, false));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(offered_is_received_plus_lost, open_ring, close_ring),
        cmocka_unit_test_setup_teardown(full_ring_refuses_and_recovers, open_ring, close_ring),
        cmocka_unit_test_setup_teardown(scribbles_are_caught_within_bounds, open_ring, close_ring),
        cmocka_unit_test(memory_that_could_shrink_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
