/* server_day FOLDER [HOURS [LAUNCHES_PER_SECOND]]: records a simulated server with
 * `--rotate 10m --keep 6`, faster than real time (24, 200). Every two hours, it prints the
 * recorder's heap, the size of the folder, and the CPU time to open it and resolve its last 2 s. */
#include <malloc.h>
#include <stdio.h>

#include "base/clock.h"
#include "resolve/stream_recording.h"
#include "simulation/server.h"

#define PRINT_PERIOD_H 2
#define MAX_GROWTH 1.25

static void skip_launch(void *context, const struct launch_event *launch)
{
    (void)context;
    (void)launch;
}

static double cpu_s(void)
{
    return ns_to_s(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
}

static double heap_mb(void)
{
    struct mallinfo2 heap = mallinfo2();
    return (double)(heap.uordblks + heap.hblkhd) / 1e6;
}

/* Returns the size of the pieces. */
static double look(const char *folder, size_t *pieces)
{
    struct error error = {""};
    struct recording *recording = recording_open(folder, &error);
    if (!recording) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
    stream_recording(recording, (struct time_range){.last_ns = 2 * NS_PER_S}, (struct progress){0},
                     &(struct event_sink){.launch = skip_launch});
    double size_mb = (double)recording->files.items[0].size_bytes / 1e6;
    *pieces = recording->files.items[0].pieces.count;
    recording_close(recording);
    return size_mb;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 4)
        return 2;
    double hours = argc > 2 ? strtod(argv[2], NULL) : 24;
    struct server_config config = {.launches_per_s = argc > 3 ? strtod(argv[3], NULL) : 200,
                                   .rotation = {600 * NS_PER_S, 6}};
    struct server *server = server_open(config, argv[1]);
    puts("hours    launches  requests  heap MB  disk MB  pieces  look ms");
    double first_heap = 0, first_disk = 0, heap_growth = 0, disk_growth = 0;
    for (int hour = PRINT_PERIOD_H; hour <= hours; hour += PRINT_PERIOD_H) {
        struct server_truth truth = server_run(server, PRINT_PERIOD_H * 3600);
        size_t pieces;
        double heap = heap_mb(), before_s = cpu_s(), disk = look(argv[1], &pieces);
        printf("%5d %11lld %9lld %8.2f %8.2f %7zu %8.1f\n", hour, (long long)truth.launches,
               (long long)truth.requests, heap, disk, pieces, 1000 * (cpu_s() - before_s));
        first_heap = hour == PRINT_PERIOD_H ? heap : first_heap;
        first_disk = hour == PRINT_PERIOD_H ? disk : first_disk;
        heap_growth = MAX(heap_growth, heap / first_heap);
        disk_growth = MAX(disk_growth, disk / first_disk);
    }
    server_close(server, true);
    printf("largest over first: heap %.3f, disk %.3f; %.0f s of CPU\n", heap_growth, disk_growth,
           cpu_s());
    return heap_growth > MAX_GROWTH || disk_growth > MAX_GROWTH;
}
