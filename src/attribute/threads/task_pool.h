/* A thread pool with serial queues: the tasks of one queue run one at a time and in order, and
 * those of different queues in parallel. One thread submits them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The first member of the caller's struct. The caller sets these two, and zeroes the rest. */
struct task {
    size_t queue;
    size_t bytes; /* that it holds until it has run */

    struct task *next_in_queue, *next_submitted;
    size_t sequence;
    bool has_run;
};

struct task_pool_config {
    size_t queue_count;
    size_t worker_count;      /* with 0, or if none can be started, submitting runs the task */
    size_t max_waiting_bytes; /* submitting waits while the tasks hold more */
    void (*run)(void *context, struct task *task);
    /* Called afterwards, on the submitting thread and in the order of submission. */
    void (*retire)(void *context, struct task *task);
    void *context;
};

struct task_pool *task_pool_create(const struct task_pool_config *config);
void task_pool_submit(struct task_pool *pool, struct task *task);
/* Runs and retires all tasks, and frees the pool. */
void task_pool_finish(struct task_pool *pool);
