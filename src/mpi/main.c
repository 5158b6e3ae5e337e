/* ergtrace-mpi. The first rank runs the verb just as `ergtrace` would, with the others as its
 * workers: they fit the hosts that it gives them, and print and write nothing. */
#include <errno.h>
#include <mpi.h>

#include "attribute/hosts/workers.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/command.h"

#define LEADER 0
#define MAX_PIECE_BYTES (1 << 30) /* MPI counts in an int */

enum tag {
    TAG_PIECE,
    TAG_LAST_PIECE,
};

static void send_bytes(int rank, const byte_vec *bytes)
{
    size_t sent = 0;
    do {
        size_t size = MIN(bytes->count - sent, MAX_PIECE_BYTES);
        MPI_Send(size ? bytes->items + sent : NULL, (int)size, MPI_BYTE, rank,
                 sent + size < bytes->count ? TAG_PIECE : TAG_LAST_PIECE, MPI_COMM_WORLD);
        sent += size;
    } while (sent < bytes->count);
}

/* Polls and sleeps, because MPI's blocking calls spin and would waste energy. */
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

static void send_request(size_t worker, const byte_vec *request)
{
    send_bytes((int)worker + 1, request);
}

static void receive_reply(size_t worker, byte_vec *reply)
{
    receive_bytes((int)worker + 1, reply);
}

/* An empty request is the last. */
static void serve_leader(void)
{
    for (bool finished = false; !finished;) {
        byte_vec request = {0}, reply = {0};
        receive_bytes(LEADER, &request);
        finished = !request.count;
        if (!finished) {
            worker_serve(&request, &reply);
            send_bytes(LEADER, &reply);
        }
        VEC_FREE(&request);
        VEC_FREE(&reply);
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

static int lead(char **arguments, size_t worker_count)
{
    static struct workers workers = {.send = send_request, .receive = receive_reply, .tell = tell};
    workers.count = worker_count;
    workers_install(&workers);
    int status = dispatch(arguments);
    for (size_t worker = 0; worker < worker_count; worker++)
        send_request(worker, &(byte_vec){0});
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
        serve_leader();
    MPI_Finalize();
    return status;
}
