/* cluster HOSTS GPUS SECONDS FOLDER [KERNEL_US]: generates the recording of a job with one rank per
 * GPU. Each step runs eight kernels and an all-reduce, which last 1 to 9 times KERNEL_US (200 by
 * default). The simulated sensor lags, and reports every 20 ms. */
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/stats/random.h"
#include "trace/writer.h"

#define BEGIN_NS (100 * NS_PER_S)
#define PERIOD_NS (20 * NS_PER_MS)
#define SMOOTHING_S 0.013
#define IDLE_W 120.0

static const char *const names[] = {
    "gemm", "softmax", "norm", "gelu", "add", "dropout", "copy", "adam", "ncclDevKernel_AllReduce"};
static const double watts[] = {640, 380, 300, 420, 260, 330, 280, 350, 160};

static double kernel_ns = 200e3;

struct board {
    struct writer *writer;
    char id[32];
    int64_t now_ns, next_reading_ns;
    double filtered_w;
    uint64_t random;
};

static void draw(struct board *board, double draw_w, int64_t duration_ns)
{
    for (int64_t until_ns = board->now_ns + duration_ns; board->now_ns < until_ns;) {
        int64_t next_ns = MIN(until_ns, board->next_reading_ns);
        board->filtered_w +=
            (draw_w - board->filtered_w) * -expm1(-ns_to_s(next_ns - board->now_ns) / SMOOTHING_S);
        board->now_ns = next_ns;
        if (next_ns < board->next_reading_ns)
            continue;
        double read_w = board->filtered_w + 4 * (random_unit(&board->random) - 0.5);
        writer_add_sample(board->writer, board->id, CHANNEL_BUFFERED_MW,
                          (struct sample){next_ns, llround(read_w * 1e3)});
        board->next_reading_ns += PERIOD_NS;
    }
}

static void run_steps(struct board *board, int64_t until_ns)
{
    double pace = 1 + 0.1 * random_unit(&board->random);
    while (board->now_ns < until_ns) {
        for (size_t kernel = 0; kernel < COUNT_OF(names); kernel++)
            for (int left = 1 + (int)(8 * random_unit(&board->random)); left; left--) {
                struct activity activity = {board->now_ns};
                draw(board, watts[kernel], llround(pace * kernel_ns * (double)(kernel + 1)));
                activity.end_ns = board->now_ns;
                writer_add_activity(board->writer, &(struct site){names[kernel]}, &activity);
            }
        draw(board, IDLE_W, llround(25 * kernel_ns));
    }
}

static bool write_rank(const char *folder, long rank, long gpus, long ranks, double seconds,
                       struct error *error)
{
    char host[32], path[4096];
    snprintf(host, sizeof host, "n%04ld", rank / gpus);
    snprintf(path, sizeof path, "%s/job@%s@%ld@1.ergs", folder, host, rank);
    struct board board = {
        writer_create(path, error), "", BEGIN_NS, BEGIN_NS + 1, IDLE_W, (uint64_t)rank};
    if (!board.writer)
        return false;
    snprintf(board.id, sizeof board.id, "GPU-%ld", rank);
    struct metadata metadata[] = {
        {METADATA_SENSOR, .sensor = {BEGIN_NS, {.scope = "board", .limit_w = 700}}},
        {METADATA_RECORDER,
         .recorder = {BEGIN_NS, host, .command = "cluster", .rank = rank, .ranks = ranks}},
        {METADATA_PROCESS, .process = {BEGIN_NS, .pid = 1, .name = "train"}},
        {METADATA_TRACING, .tracing = {BEGIN_NS, .on = true}},
        {METADATA_DEVICE, .device = {BEGIN_NS, .uuid = board.id}},
        {METADATA_CONTEXT, .context = {BEGIN_NS, .open = true}},
    };
    struct sensor_info *info = &metadata[0].sensor.info;
    snprintf(info->id, sizeof info->id, "%s", board.id);
    snprintf(info->label, sizeof info->label, "gpu%d", (int)(rank % gpus));
    for (size_t i = 0; i < COUNT_OF(metadata); i++)
        writer_add_metadata(board.writer, &metadata[i]);
    draw(&board, IDLE_W, 5 * PERIOD_NS);
    run_steps(&board, board.now_ns + s_to_ns(seconds));
    draw(&board, IDLE_W, 5 * PERIOD_NS);
    writer_add_metadata(board.writer, &(struct metadata){METADATA_END, .end = {board.now_ns}});
    return writer_close(board.writer, error);
}

int main(int argc, char **argv)
{
    if (argc == 6)
        kernel_ns = 1e3 * strtod(argv[5], NULL);
    if (argc < 5 || argc > 6 || !(kernel_ns >= 1))
        return 2;
    long gpus = strtol(argv[2], NULL, 10), ranks = gpus * strtol(argv[1], NULL, 10);
    struct error error = {""};
    mkdir(argv[4], 0777);
    for (long rank = 0; rank < ranks; rank++)
        if (!write_rank(argv[4], rank, gpus, ranks, strtod(argv[3], NULL), &error)) {
            fprintf(stderr, "%s\n", error.message);
            return 1;
        }
    return 0;
}
