/* server_day FOLDER [HOURS [LAUNCHES_PER_SECOND]]: records a simulated server with
 * `--rotate 10m --keep 6 --prometheus`, faster than real time (24, 200). The writer and the live
 * fit share this process. Every two hours, it prints its memory, the sizes of the pieces and of the
 * cache, the live fit's share of a core, and the CPU time of a look. */
#include <ftw.h>
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/clock.h"
#include "live/follower.h"
#include "report/profile_build.h"
#include "simulation/server.h"

#define PRINT_PERIOD_H 2
#define FIT_PERIOD_S 10 /* the recorder's is 3, which takes much longer to simulate */
#define MAX_GROWTH 1.25

enum size {
    HEAP,
    PEAK_RSS,
    PIECES,
    CACHE,
    SIZE_COUNT
};

static double sizes_mb[SIZE_COUNT];

static double cpu_s(void)
{
    return ns_to_s(clock_read_ns(CLOCK_PROCESS_CPUTIME_ID));
}

static int add_file(const char *path, const struct stat *status, int type)
{
    if (type == FTW_F)
        sizes_mb[strstr(path, CACHE_FILE_NAME) ? CACHE : PIECES] += (double)status->st_size / 1e6;
    return 0;
}

static void measure_sizes(const char *folder)
{
    struct mallinfo2 heap = mallinfo2();
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    sizes_mb[HEAP] = (double)(heap.uordblks + heap.hblkhd) / 1e6;
    sizes_mb[PEAK_RSS] = (double)usage.ru_maxrss / 1e3;
    sizes_mb[PIECES] = sizes_mb[CACHE] = 0;
    ftw(folder, add_file, 4);
}

static double look_s(const char *folder)
{
    double began_s = cpu_s();
    struct error error = {""};
    struct recording *recording = recording_open(folder, &error);
    if (!recording) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
    profile_free(profile_load(recording, &(struct analysis_options){0}));
    recording_close(recording);
    return cpu_s() - began_s;
}

/* Returns the live fit's share of a core. */
static double run(struct server *server, struct follower *follower, int seconds)
{
    double fit_s = 0;
    for (int done_s = 0; done_s < seconds; done_s += FIT_PERIOD_S) {
        server_run(server, FIT_PERIOD_S);
        fit_s -= cpu_s();
        follower_update(follower);
        fit_s += cpu_s();
    }
    return fit_s / seconds;
}

int main(int argc, char **argv)
{
    if (argc < 2 || argc > 4)
        return 2;
    double hours = argc > 2 ? strtod(argv[2], NULL) : 24;
    struct server_config config = {.launches_per_s = argc > 3 ? strtod(argv[3], NULL) : 200,
                                   .rotation = {600 * NS_PER_S, 6}};
    struct server *server = server_open(config, argv[1]);
    struct follower follower = {argv[1], getpid(), run_counters_create(),
                                PTHREAD_MUTEX_INITIALIZER};
    puts("hours    launches   heap MB    RSS MB pieces MB  cache MB  live fit  look ms");
    double first_mb[SIZE_COUNT], growth = 0;
    for (int hour = PRINT_PERIOD_H; hour <= hours; hour += PRINT_PERIOD_H) {
        double fit_share = run(server, &follower, PRINT_PERIOD_H * 3600);
        double look_ms = 1000 * look_s(argv[1]);
        measure_sizes(argv[1]);
        if (hour == PRINT_PERIOD_H)
            memcpy(first_mb, sizes_mb, sizeof first_mb);
        printf("%5d %11lld", hour, (long long)server_run(server, 0).launches);
        for (size_t size = 0; size < SIZE_COUNT; size++) {
            printf(" %9.2f", sizes_mb[size]);
            growth = MAX(growth, sizes_mb[size] / first_mb[size]);
        }
        printf(" %8.2f%% %8.0f\n", 100 * fit_share, look_ms);
        fflush(stdout);
    }
    server_close(server, true);
    run_counters_free(follower.counters);
    printf("the largest size over its first: %.3f\n", growth);
    return growth > MAX_GROWTH;
}
