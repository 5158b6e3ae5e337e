#include "bench/hammer/harness.h"

#include <math.h>

#include "base/clock.h"
#include "base/memory.h"
#include "bench/hammer/cublas.h"
#include "hammers_ptx.h"
#include "mma_ptx.h"

#define MAX_DATA_BYTES ((size_t)4 << 30)
#define CACHES_IN_DRAM_PASS 16 /* so that next to nothing is still cached when it is read again */
#define CACHE_PARTS 3          /* an H100 may keep a line in both halves of its L2 */
#define LAUNCH_S 1e-3          /* the gaps between launches cost under 1% */
#define BATCH_S 0.05
#define MAX_MATRIX_SIDE 8192
#define CHECKED_PRODUCTS 256
#define CHECKED_MIX_THREADS 16 /* each takes the CPU millions of steps */
#define FIRST_BF16_CAPABILITY 80

bool harness_open(struct harness *harness, struct error *error)
{
    *harness = (struct harness){0};
    struct driver *driver = &harness->driver;
    if (!driver_open(driver, 0, error))
        return false;
    harness->module = driver_module(driver, hammers_ptx);
    harness->blocks = HAMMER_BLOCKS_PER_SM * (uint32_t)driver->sm_count;
    size_t free_bytes = driver_free_bytes(driver), bytes = MIN(free_bytes / 2, MAX_DATA_BYTES);
    size_t min_bytes = MAX(CACHES_IN_DRAM_PASS * (size_t)driver->l2_bytes,
                           2 * (size_t)harness->blocks * TILE_BYTES);
    if (bytes < min_bytes)
        return error_set(error, "the hammers need %zu MiB free on the GPU, and it has %zu MiB",
                         min_bytes >> 19, free_bytes >> 20);
    harness->tiles = (uint32_t)(bytes / TILE_BYTES);
    harness->data = driver_allocate(driver, bytes);
    harness->digests = driver_allocate(driver, sizeof(uint32_t) * harness->blocks * HAMMER_THREADS);
    return !error_is_set(error);
}

void harness_close(struct harness *harness)
{
    driver_close(&harness->driver);
}

const char *harness_why_unavailable(struct harness *harness, const struct hammer *hammer)
{
    bool is_bf16 = hammer->engine == ENGINE_MMA || hammer->engine == ENGINE_CUBLAS;
    if (is_bf16 && harness->driver.capability < FIRST_BF16_CAPABILITY)
        return "bf16 needs compute capability 8.0";
    if (hammer->engine == ENGINE_CUBLAS && !harness->cublas && !(harness->cublas = cublas_open()))
        return "no cuBLAS that works with this driver was found; name one with ERGTRACE_CUBLAS";
    return NULL;
}

/* The largest side for which three matrices fit into the data buffer. */
static uint32_t matrix_side(const struct harness *harness)
{
    size_t side = MAX_MATRIX_SIDE;
    while (3 * sizeof(uint16_t) * side * side > (size_t)harness->tiles * TILE_BYTES)
        side /= 2;
    return (uint32_t)side;
}

static void launch_kernel(struct job *job, struct harness *harness)
{
    driver_launch(&harness->driver, job->function, job->blocks, HAMMER_THREADS, NULL,
                  &job->arguments);
    job->launches++;
}

static void launch(struct job *job, struct harness *harness)
{
    if (job->hammer.engine == ENGINE_COPY)
        driver_copy(&harness->driver, job->arguments.data, harness->data,
                    job->arguments.data - harness->data);
    else if (job->hammer.engine == ENGINE_CUBLAS)
        cublas_multiply(harness->cublas, harness->data, (int)matrix_side(harness),
                        harness->driver.error);
    else
        launch_kernel(job, harness);
}

/* The minimum of a few attempts, since the first also loads code and raises the clocks. Short
 * launches are timed in groups, to amortise the wait. */
static double time_launch_s(struct job *job, struct harness *harness)
{
    const int tries = 3, several = 4;
    double min_s = INFINITY;
    for (int attempt = 0; attempt < tries; attempt++) {
        int launches = min_s < LAUNCH_S ? several : 1;
        int64_t began_ns = clock_now_ns();
        for (int i = 0; i < launches; i++)
            launch(job, harness);
        driver_wait(&harness->driver);
        min_s = fmin(min_s, ns_to_s(clock_now_ns() + 1 - began_ns) / launches);
    }
    return min_s;
}

/* Sizes a launch, and returns its duration. A launch never reads a part of DRAM twice, since a
 * lagging block could find it cached. */
static double choose_rounds(struct job *job, struct harness *harness)
{
    uint32_t min_rounds = 1, max_rounds = 1U << 16, *rounds = &job->arguments.rounds;
    if (job->hammer.source == SOURCE_DRAM) {
        size_t pass_tiles = CACHES_IN_DRAM_PASS * (size_t)harness->driver.l2_bytes / TILE_BYTES;
        min_rounds = MAX((uint32_t)pass_tiles / job->blocks, 1);
        max_rounds = harness->tiles / job->blocks;
    }
    double launch_s;
    for (*rounds = min_rounds;
         (launch_s = time_launch_s(job, harness)) < LAUNCH_S / 2 && *rounds < max_rounds;)
        *rounds = MIN(2 * *rounds, max_rounds);
    double round_s = launch_s / *rounds;
    *rounds = (uint32_t)CLAMP(LAUNCH_S / round_s, min_rounds, max_rounds);
    return *rounds * round_s;
}

static void compute_expected_digests(struct job *job)
{
    uint32_t threads = job->blocks * HAMMER_THREADS;
    job->checked_stride = job->hammer.steps ? threads / CHECKED_MIX_THREADS + 1 : 1;
    job->expected = new_array(threads, sizeof *job->expected);
    for (uint32_t i = 0; i < threads; i += job->checked_stride) {
        struct thread_position position = {i / HAMMER_THREADS, job->blocks, i % HAMMER_THREADS};
        job->expected[i] = position.block && job->hammer.source == SOURCE_NONE
                               ? job->expected[position.thread]
                               : job->hammer.digest(&job->arguments, position);
    }
}

static double launch_work(const struct job *job, const struct harness *harness)
{
    if (job->hammer.engine == ENGINE_CUBLAS)
        return 2 * pow(matrix_side(harness), 3);
    if (job->hammer.engine == ENGINE_COPY)
        return 2.0 * job->arguments.tiles * TILE_BYTES;                 /* read and written */
    double first_product = job->hammer.engine == ENGINE_MMA ? 0.25 : 0; /* of a round's four */
    return job->hammer.round_work * (job->arguments.rounds + first_product) * job->blocks *
           HAMMER_THREADS;
}

void job_prepare(struct job *job, struct harness *harness, const struct hammer *hammer)
{
    struct driver *driver = &harness->driver;
    *job = (struct job){
        *hammer, .arguments = {harness->data, harness->digests, harness->tiles, 0, hammer->steps},
        .blocks = hammer->sparse ? MAX((uint32_t)driver->sm_count / 4, 1) : harness->blocks};
    void *module = hammer->engine == ENGINE_MMA ? driver_module(driver, mma_ptx) : harness->module;
    job->function = hammer->kernel ? driver_function(driver, module, hammer->kernel) : NULL;
    if (hammer->source == SOURCE_L2)
        job->arguments.tiles = MAX((uint32_t)driver->l2_bytes / CACHE_PARTS / TILE_BYTES, 1);
    job_begin(job, harness);
    if (hammer->engine == ENGINE_COPY) {
        /* The first half is copied to the second, which the kernel reads once to check the copy. */
        job->arguments.rounds = harness->tiles / 2 / job->blocks;
        job->arguments.tiles = job->arguments.rounds * job->blocks;
        job->arguments.data += (uint64_t)job->arguments.tiles * TILE_BYTES;
    }
    bool has_rounds = hammer->engine == ENGINE_KERNEL || hammer->engine == ENGINE_MMA;
    double launch_s = has_rounds ? choose_rounds(job, harness) : time_launch_s(job, harness);
    job->batch_launches = (uint32_t)CLAMP(BATCH_S / launch_s, 1, 1000);
    job->batch_work = job->batch_launches * launch_work(job, harness);
    job->batch_bytes = hammer->steps ? (double)job->batch_launches * job->arguments.rounds *
                                           job->blocks * TILE_BYTES
                                     : NAN;
    if (hammer->digest && !error_is_set(driver->error))
        compute_expected_digests(job);
}

void job_free(struct job *job)
{
    free(job->expected);
}

void job_begin(struct job *job, struct harness *harness)
{
    struct driver *driver = &harness->driver;
    bool is_product = job->hammer.engine == ENGINE_CUBLAS;
    void *fill =
        driver_function(driver, harness->module, is_product ? "fill_bf16" : "fill_vectors");
    if (is_product || job->hammer.source != SOURCE_NONE)
        driver_launch(driver, fill, harness->blocks, HAMMER_THREADS, NULL,
                      &(struct hammer_arguments){harness->data, .tiles = harness->tiles});
    driver_clear(driver, harness->digests, sizeof(uint32_t) * harness->blocks * HAMMER_THREADS);
    driver_wait(driver);
    job->launches = 0;
}

void job_run_batch(struct job *job, struct harness *harness)
{
    for (uint32_t i = 0; i < job->batch_launches; i++)
        launch(job, harness);
    driver_wait(&harness->driver);
}

static size_t check_product(struct harness *harness)
{
    uint32_t side = matrix_side(harness), elements = side * side;
    size_t wrong = 0;
    for (uint32_t i = 0; i < CHECKED_PRODUCTS; i++) {
        uint32_t at = hammer_random(i) % elements;
        uint16_t product = 0;
        driver_read(&harness->driver, &product,
                    harness->data + sizeof product * (2 * elements + at), sizeof product);
        wrong +=
            !reference_product_holds(product, at % side * side, elements + at / side * side, side);
    }
    return wrong;
}

size_t job_check(struct job *job, struct harness *harness)
{
    if (job->hammer.engine == ENGINE_CUBLAS)
        return check_product(harness);
    if (job->hammer.engine == ENGINE_COPY)
        launch_kernel(job, harness);
    size_t threads = (size_t)job->blocks * HAMMER_THREADS, wrong = 0;
    uint32_t *digests = new_array(threads, sizeof *digests);
    driver_read(&harness->driver, digests, harness->digests, threads * sizeof *digests);
    for (size_t i = 0; i < threads; i += job->checked_stride)
        wrong += digests[i] != job->launches * job->expected[i];
    free(digests);
    return wrong;
}
