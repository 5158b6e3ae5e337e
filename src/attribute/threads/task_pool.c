#include "attribute/threads/task_pool.h"

#include "base/os/thread.h"
#include "base/vec.h"

struct task_list {
    struct task *first, *last;
};

struct task_pool {
    struct task_pool_config config;
    VEC(pthread_t) workers;

    pthread_mutex_t lock; /* of all below, and of the tasks' own fields */
    pthread_cond_t changed;
    struct queue {
        struct task_list waiting;
        bool is_running;
    } * queues;
    struct task_list submitted; /* and not yet retired */
    size_t task_count, waiting_bytes;
    bool is_closed;
};

/* The free queue whose next task is the oldest, or NULL. */
static struct queue *next_queue(struct task_pool *pool)
{
    struct queue *best = NULL;
    for (struct queue *queue = pool->queues; queue < pool->queues + pool->config.queue_count;
         queue++)
        if (!queue->is_running && queue->waiting.first &&
            (!best || queue->waiting.first->sequence < best->waiting.first->sequence))
            best = queue;
    return best;
}

/* The lock is held before and after. */
static void run_first(struct task_pool *pool, struct queue *queue)
{
    struct task *task = queue->waiting.first;
    queue->waiting.first = task->next_in_queue;
    queue->is_running = true;
    pthread_mutex_unlock(&pool->lock);
    pool->config.run(pool->config.context, task);
    pthread_mutex_lock(&pool->lock);
    queue->is_running = false;
    task->has_run = true;
    pool->waiting_bytes -= task->bytes;
    pthread_cond_broadcast(&pool->changed);
}

static void *work(void *argument)
{
    struct task_pool *pool = argument;
    thread_unblock_faults();
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_closed) {
        struct queue *queue = next_queue(pool);
        if (queue)
            run_first(pool, queue);
        else
            pthread_cond_wait(&pool->changed, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

struct task_pool *task_pool_create(const struct task_pool_config *config)
{
    struct task_pool *pool = new_array(1, sizeof *pool);
    pool->config = *config;
    pool->queues = new_array(config->queue_count, sizeof *pool->queues);
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->changed, NULL);
    pthread_t worker;
    while (pool->workers.count < config->worker_count &&
           thread_start(&worker, "ergtrace-fit", work, pool))
        VEC_PUSH(&pool->workers, worker);
    return pool;
}

/* The lock is held before and after. */
static void retire_tasks(struct task_pool *pool)
{
    for (struct task *task; (task = pool->submitted.first) && task->has_run;) {
        pool->submitted.first = task->next_submitted;
        pthread_mutex_unlock(&pool->lock);
        pool->config.retire(pool->config.context, task);
        pthread_mutex_lock(&pool->lock);
    }
}

void task_pool_submit(struct task_pool *pool, struct task *task)
{
    pthread_mutex_lock(&pool->lock);
    task->sequence = pool->task_count++;
    struct task_list *waiting = &pool->queues[task->queue].waiting, *all = &pool->submitted;
    *(waiting->first ? &waiting->last->next_in_queue : &waiting->first) = task;
    *(all->first ? &all->last->next_submitted : &all->first) = task;
    waiting->last = all->last = task;
    task->bytes += sizeof *task;
    pool->waiting_bytes += task->bytes;
    pthread_cond_signal(&pool->changed);
    if (!pool->workers.count)
        run_first(pool, &pool->queues[task->queue]);
    while (pool->waiting_bytes > pool->config.max_waiting_bytes)
        pthread_cond_wait(&pool->changed, &pool->lock);
    retire_tasks(pool);
    pthread_mutex_unlock(&pool->lock);
}

void task_pool_finish(struct task_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->waiting_bytes)
        pthread_cond_wait(&pool->changed, &pool->lock);
    pool->is_closed = true;
    pthread_cond_broadcast(&pool->changed);
    retire_tasks(pool);
    pthread_mutex_unlock(&pool->lock);
    VEC_EACH (worker, &pool->workers)
        pthread_join(*worker, NULL);
    pthread_cond_destroy(&pool->changed);
    pthread_mutex_destroy(&pool->lock);
    VEC_FREE(&pool->workers);
    free(pool->queues);
    free(pool);
}
