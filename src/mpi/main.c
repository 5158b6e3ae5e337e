/* ergtrace-mpi. The first rank runs the verb just as `ergtrace` would, with the others as its
 * workers: they fit the hosts that it gives them, and print and write nothing. */
#include <errno.h>
#include <mpi.h>

#include "attribute/workers.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"

#define LEADER 0
#define LARGEST_PIECE (1 << 30) /* MPI counts in an int */

enum tag {
    TAG_PIECE,
    TAG_LAST_PIECE,
};

static void send_bytes(int rank, const byte_vec *bytes)
{
    size_t sent = 0;
    do {
        size_t size = MIN(bytes->count - sent, LARGEST_PIECE);
        MPI_Send(size ? bytes->items + sent : NULL, (int)size, MPI_BYTE, rank,
                 sent + size < bytes->count ? TAG_PIECE : TAG_LAST_PIECE, MPI_COMM_WORLD);
        sent += size;
    } while (sent < bytes->count);
}

/* MPI's own waiting spins, which is no way for an energy profiler to behave. */
static MPI_Status await(int rank)
{
    MPI_Status status;
    for (int has_come = false;; clock_sleep_ns(NS_PER_MS)) {
        MPI_Iprobe(rank, MPI_ANY_TAG, MPI_COMM_WORLD, &has_come, &status);
        if (has_come)
            return status;
    }
}

static void receive_bytes(int rank, byte_vec *bytes)
{
    for (bool is_last = false; !is_last;) {
        MPI_Status status = await(rank);
        int size = 0;
        MPI_Get_count(&status, MPI_BYTE, &size);
        VEC_RESERVE(bytes, bytes->count + (size_t)size);
        MPI_Recv(bytes->items + bytes->count, size, MPI_BYTE, rank, status.MPI_TAG, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        bytes->count += (size_t)size;
        is_last = status.MPI_TAG == TAG_LAST_PIECE;
    }
}

static void give(size_t helper, const byte_vec *order)
{
    send_bytes((int)helper + 1, order);
}

static void take(size_t helper, byte_vec *answer)
{
    receive_bytes((int)helper + 1, answer);
}

/* An empty order is the last. */
static void help_leader(void)
{
    for (bool dismissed = false; !dismissed;) {
        byte_vec order = {0}, answer = {0};
        receive_bytes(LEADER, &order);
        dismissed = !order.count;
        if (!dismissed) {
            worker_serve(&order, &answer);
            send_bytes(LEADER, &answer);
        }
        VEC_FREE(&order);
        VEC_FREE(&answer);
    }
}

static int dispatch(char **arguments)
{
    static const struct command *const commands[] = {&report_command, &export_command,
                                                     &diff_command};
    const char *verb = *arguments ? *arguments : "";
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (text_equal(verb, commands[i]->name))
            return command_run(commands[i], arguments + 1);
    if (text_equal(verb, "--version")) {
        puts("ergtrace-mpi " ERGTRACE_VERSION);
        return 0;
    }
    bool asked = text_equal(verb, "--help") || text_equal(verb, "-h");
    fputs("ergtrace-mpi: `report`, `export` and `diff`, with each rank fitting a share of the "
          "hosts.\n"
          "\n"
          "Examples:\n"
          "  srun -n 32 ergtrace-mpi report job.erg --by host\n"
          "  mpirun -n 8 ergtrace-mpi export job.erg --to html\n"
          "\n"
          "Options and results are those of `ergtrace`, which has the other commands.\n",
          asked ? stdout : stderr);
    return asked ? 0 : STATUS_USAGE;
}

static int lead(char **arguments, size_t helpers)
{
    static struct workers workers = {.give = give, .take = take, .tell = tell};
    workers.helpers = helpers;
    workers_install(&workers);
    int status = dispatch(arguments);
    for (size_t helper = 0; helper < helpers; helper++)
        give(helper, &(byte_vec){0});
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    struct error error = {""};
    error_set(&error, "cannot write the output: %s", strerror(errno));
    return fail(&error);
}

int main(int argc, char **argv)
{
    int rank = LEADER, size = 1, status = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == LEADER)
        status = lead(argv + (argc > 0), (size_t)size - 1);
    else
        help_leader();
    MPI_Finalize();
    return status;
}
