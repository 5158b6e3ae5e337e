#include <stdatomic.h>

#include "attribute/threads/task_pool.h"
#include "base/memory.h"
#include "unit/unit.h"

#define QUEUES 5
#define TASKS 3000
#define TASK_BYTES 1000
#define MAX_WAITING_TASKS 20

struct numbered_task {
    struct task task;
    size_t number, number_in_queue;
};

struct progress {
    size_t ran[QUEUES], retired;
    _Atomic bool is_running[QUEUES];
    _Atomic size_t all_ran, faults;
};

static void run(void *context, struct task *task)
{
    struct progress *progress = context;
    progress->faults += atomic_exchange(&progress->is_running[task->queue], true);
    progress->faults +=
        ((struct numbered_task *)task)->number_in_queue != progress->ran[task->queue]++;
    progress->is_running[task->queue] = false;
    progress->all_ran++;
}

static void retire(void *context, struct task *task)
{
    struct progress *progress = context;
    const struct numbered_task *numbered = (struct numbered_task *)task;
    progress->faults += numbered->number != progress->retired++;
    progress->faults += progress->all_ran < progress->retired;
    free(task);
}

TEST(tasks_keep_their_order_and_few_wait_on_any_number_of_threads)
{
    for (size_t workers = 0; workers <= QUEUES; workers++) {
        struct progress progress = {0};
        struct task_pool *pool = task_pool_create(&(struct task_pool_config){
            QUEUES, workers, (size_t)MAX_WAITING_TASKS * TASK_BYTES, run, retire, &progress});
        size_t submitted[QUEUES] = {0}, most_waiting = 0;
        for (size_t i = 0; i < TASKS; i++) {
            size_t queue = i * i / 7 % QUEUES;
            struct numbered_task task = {{queue, TASK_BYTES}, i, submitted[queue]++};
            task_pool_submit(pool, copy_array(&task, 1, sizeof task));
            size_t waiting = i + 1 - progress.all_ran;
            most_waiting = MAX(most_waiting, waiting);
        }
        task_pool_finish(pool);
        assert_int_equal(progress.faults, 0);
        assert_int_equal(progress.retired, TASKS);
        assert_in_range(most_waiting, 0, workers ? MAX_WAITING_TASKS : 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tasks_keep_their_order_and_few_wait_on_any_number_of_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
