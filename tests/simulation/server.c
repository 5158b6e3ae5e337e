#include "simulation/server.h"

#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/intern.h"
#include "base/os/scratch.h"
#include "base/stats/random.h"
#include "trace/folder.h"
#include "trace/writer.h"

#define FLUSH_PERIOD_NS (900 * NS_PER_MS)
#define CLOCK_PERIOD_NS (10 * NS_PER_S)
#define WORKER_DELAY_NS (300 * NS_PER_MS)
#define MIX_PERIOD_NS (300 * NS_PER_MS) /* the kernels' shares change, so a fit can part them */
#define HELPER_PERIOD_NS (11 * NS_PER_S)
#define EPOCH_NS (7 * NS_PER_S) /* how long a region with a new name lasts */
#define STEPS_PER_S 20.0
#define REQUESTS_PER_S 2.0
#define BUSY_SHARE 0.8
#define SENSOR_ID "simulated"

enum {
    ENGINE = 100,
    FRONT_END,
    WORKER
}; /* threads; the first is also the server's PID */

struct queued_mark {
    char name[40];
    uint32_t process, thread;
    struct mark_type type;
    struct mark mark;
};

struct queued_launch {
    struct activity activity;
    uint32_t kernel;
};

struct request {
    int64_t number, context, steps_left;
};

struct server {
    struct server_config config;
    struct server_truth truth;
    struct writer *writer;
    uint64_t random, correlation;
    int64_t now_ns, step_ns, period_ns;
    int64_t next_step_ns, next_reading_ns, next_clock_ns, next_epoch_ns, next_mix_ns;
    int64_t next_level_ns, next_helper_ns, epochs;
    uint32_t helper, favourite;
    double arrivals;
    VEC(struct request) requests;
    VEC(struct queued_mark) marks;
    VEC(struct queued_launch) launches;
    VEC(double) joules;  /* above idle, for each reading from the next on */
    struct intern names; /* the writer refers to them until it flushes */
};

static const char *const kernel_names[SERVER_KERNELS] = {"k0", "k1", "k2", "k3",
                                                         "k4", "k5", "k6", "k7"};

static uint32_t below(struct server *server, uint64_t limit)
{
    return (uint32_t)(random_bits(&server->random) % limit);
}

static double kernel_watts(uint32_t kernel)
{
    return 100 + 50.0 * kernel;
}

static void add_fact(struct server *server, struct metadata fact)
{
    writer_add_metadata(server->writer, &fact);
}

static void queue_mark(struct server *server, uint32_t thread, struct mark_type type,
                       const char *name, struct mark mark)
{
    struct queued_mark queued = {"", 0, thread, type, mark};
    memcpy(queued.name, name, MIN(strlen(name), sizeof queued.name - 1));
    VEC_PUSH(&server->marks, queued);
}

static void mark(struct server *server, uint32_t thread, enum mark_kind kind, const char *name,
                 int64_t t_ns, uint64_t value)
{
    queue_mark(server, thread, (struct mark_type){kind}, name, (struct mark){t_ns, value});
}

static void mark_request(struct server *server, enum mark_kind kind, const struct request *request,
                         int64_t t_ns, uint64_t value)
{
    if (server->config.no_requests)
        return;
    char name[40];
    int length = snprintf(name, sizeof name, "request-%lld", (long long)request->number);
    if (kind == MARK_TENANT)
        snprintf(name + length, sizeof name - (size_t)length, "tenant%d",
                 (int)(request->number % 3));
    mark(server, kind == MARK_SERVE ? ENGINE : FRONT_END, kind, name, t_ns,
         kind == MARK_TENANT ? (uint64_t)length : value);
}

static void admit_requests(struct server *server, int64_t t_ns)
{
    server->arrivals += REQUESTS_PER_S / STEPS_PER_S * (double)below(server, 201) / 100;
    while (server->arrivals >= 1) {
        server->arrivals--;
        struct request request = {
            ++server->truth.requests, 0,
            2 + below(server, (uint64_t)(server->config.request_s * STEPS_PER_S) + 1)};
        VEC_PUSH(&server->requests, request);
        mark(server, FRONT_END, MARK_TASK, "", t_ns, 0);
        queue_mark(server, FRONT_END, (struct mark_type){MARK_BEGIN, REGION_TASK}, "handler",
                   (struct mark){t_ns, (uint64_t)request.number});
        mark_request(server, MARK_REQUEST_BEGIN, &request, t_ns, 0);
        mark_request(server, MARK_TENANT, &request, t_ns, 0);
    }
}

/* Returns the number of tokens. */
static double serve_requests(struct server *server, int64_t t_ns)
{
    double tokens = 0;
    VEC_EACH (request, &server->requests) {
        struct served served = {request->context ? 1 : 20 + below(server, 200), request->context,
                                request->context ? PHASE_DECODE : PHASE_PREFILL};
        mark_request(server, MARK_SERVE, request, t_ns, served_pack(served));
        request->context += served.tokens;
        request->steps_left--;
        tokens += (double)served.tokens;
    }
    return tokens;
}

static void end_requests(struct server *server, int64_t t_ns)
{
    size_t kept = 0;
    VEC_EACH (request, &server->requests) {
        if (request->steps_left) {
            server->requests.items[kept++] = *request;
            continue;
        }
        mark(server, FRONT_END, MARK_TASK, "", t_ns, (uint64_t)request->number);
        mark_request(server, MARK_REQUEST_END, request, t_ns, 0);
        queue_mark(server, FRONT_END, (struct mark_type){MARK_END, REGION_TASK}, "",
                   (struct mark){t_ns, (uint64_t)request->number});
    }
    server->requests.count = kept;
}

static void draw_power(struct server *server, const struct activity *activity, double watts)
{
    int64_t origin_ns = server->next_reading_ns - server->period_ns;
    for (int64_t t_ns = activity->start_ns; t_ns < activity->end_ns;) {
        int64_t bin = (t_ns - origin_ns) / server->period_ns;
        int64_t until_ns = MIN(origin_ns + (bin + 1) * server->period_ns, activity->end_ns);
        VEC_EXTEND(&server->joules, (size_t)bin + 1);
        server->joules.items[bin] += watts * ns_to_s(until_ns - t_ns);
        t_ns = until_ns;
    }
}

static void launch(struct server *server, uint32_t thread, int64_t t_ns, int64_t slot_ns)
{
    if (t_ns >= server->next_mix_ns) {
        server->favourite = below(server, SERVER_KERNELS);
        server->next_mix_ns = t_ns + MIX_PERIOD_NS / 2 + below(server, MIX_PERIOD_NS);
    }
    uint32_t kernel = below(server, 3) ? server->favourite : below(server, SERVER_KERNELS);
    int64_t start_ns = t_ns + s_to_ns(server->config.queue_s) + NS_PER_US;
    struct activity activity = {start_ns, start_ns + slot_ns * (90 + below(server, 8)) / 100,
                                ++server->correlation};
    mark(server, thread, MARK_LAUNCH, "", t_ns, activity.correlation);
    VEC_PUSH(&server->launches, (struct queued_launch){activity, kernel});
    draw_power(server, &activity, kernel_watts(kernel));
}

/* The worker's region begins inside an epoch, and outlasts it. */
static void turn_epoch(struct server *server, int64_t t_ns)
{
    char name[40];
    snprintf(name, sizeof name, "epoch %lld", (long long)server->epochs);
    if (server->epochs % 2 == 0 && server->epochs)
        mark(server, WORKER, MARK_END, "", t_ns, 0);
    if (server->epochs)
        mark(server, ENGINE, MARK_END, "", t_ns + 1, 0);
    mark(server, ENGINE, MARK_BEGIN, name, t_ns + 2, 0);
    if (server->epochs++ % 2 == 0)
        mark(server, WORKER, MARK_BEGIN, "prefetch", t_ns + 3, 0);
    server->next_epoch_ns = t_ns + EPOCH_NS;
}

static void run_step(struct server *server, int64_t begin_ns)
{
    const int64_t tick_ns = NS_PER_US;
    if (begin_ns >= server->next_epoch_ns)
        turn_epoch(server, begin_ns);
    admit_requests(server, begin_ns + tick_ns);
    mark(server, ENGINE, MARK_BEGIN, "step", begin_ns + 2 * tick_ns, 0);
    mark(server, ENGINE, MARK_MODULE, "Model\t\tModel", begin_ns + 3 * tick_ns, 0);
    int64_t count = MAX(llround(server->config.launches_per_s / STEPS_PER_S), 1);
    int64_t slot_ns = (int64_t)(BUSY_SHARE * (double)server->step_ns) / count;
    int64_t t_ns = begin_ns + 4 * tick_ns;
    for (int64_t i = 0; i < count; i++, t_ns += slot_ns)
        launch(server, i == count - 1 && i ? WORKER : ENGINE, t_ns, slot_ns);
    mark(server, ENGINE, MARK_MODULE, "", t_ns, 0);
    double tokens = serve_requests(server, t_ns);
    uint64_t bits;
    memcpy(&bits, &tokens, sizeof bits);
    mark(server, ENGINE, MARK_WORK, "token", t_ns, bits);
    mark(server, ENGINE, MARK_END, "", t_ns + tick_ns, 0);
    end_requests(server, t_ns + 2 * tick_ns);
}

static void write_mark(struct server *server, const struct queued_mark *queued)
{
    const char *name = *queued->name
                           ? intern_key(&server->names, intern_string(&server->names, queued->name))
                           : "";
    writer_add_mark(server->writer,
                    &(struct mark_site){name, queued->process, queued->thread, queued->type},
                    queued->mark);
}

static void write_marks(struct server *server, int64_t worker_delay_ns)
{
    size_t kept = 0;
    VEC_EACH (queued, &server->marks) {
        if (queued->mark.t_ns <= server->now_ns - (queued->thread == WORKER ? worker_delay_ns : 0))
            write_mark(server, queued);
        else
            server->marks.items[kept++] = *queued;
    }
    server->marks.count = kept;
}

static void write_launches(struct server *server)
{
    size_t done = 0;
    VEC_EACH (queued, &server->launches) {
        const struct activity *activity = &queued->activity;
        if (activity->end_ns > server->now_ns)
            break;
        struct site site = {
            kernel_names[queued->kernel],
            .config = {.grid = {1024, 1, 1}, .block = {256, 1, 1}, .registers = 32}};
        writer_add_activity(server->writer, &site, activity);
        done++;
    }
    server->truth.launches += (int64_t)done;
    VEC_DROP_FRONT(&server->launches, done);
}

static void write_readings(struct server *server)
{
    size_t done = 0;
    for (; server->next_reading_ns <= server->now_ns;
         server->next_reading_ns += server->period_ns) {
        VEC_EXTEND(&server->joules, done + 1);
        double watts = SERVER_IDLE_W + server->joules.items[done++] / ns_to_s(server->period_ns);
        writer_add_sample(server->writer, SENSOR_ID, CHANNEL_BUFFERED_MW,
                          (struct sample){server->next_reading_ns,
                                          llround(1000 * watts) + below(server, 2001) - 1000});
    }
    VEC_DROP_FRONT(&server->joules, done);
    for (; server->next_level_ns <= server->now_ns; server->next_level_ns += NS_PER_S)
        writer_add_sample(server->writer, SENSOR_ID, CHANNEL_SM_MHZ,
                          (struct sample){server->next_level_ns, 1980});
}

/* Each helper process lives until the next begins, and ends its one region just before. */
static void turn_helper(struct server *server)
{
    int64_t t_ns = server->now_ns;
    uint32_t old = server->helper++, pid = 1000 + server->helper;
    if (old) {
        write_mark(server, &(struct queued_mark){"", old, pid - 1, {MARK_END}, {t_ns - 1}});
        add_fact(server, (struct metadata){METADATA_EXIT, .exit = {t_ns, old, t_ns}});
    }
    add_fact(server,
             (struct metadata){METADATA_PROCESS, .process = {t_ns, server->helper, pid, "helper"}});
    write_mark(server, &(struct queued_mark){"upload", server->helper, pid, {MARK_BEGIN}, {t_ns}});
    server->next_helper_ns = t_ns + HELPER_PERIOD_NS;
}

static void flush(struct server *server)
{
    while (server->next_step_ns <= server->now_ns) {
        run_step(server, server->next_step_ns);
        server->next_step_ns += server->step_ns;
    }
    if (server->now_ns >= server->next_clock_ns) {
        const int64_t wall_offset_ns = INT64_C(1700000000) * NS_PER_S;
        add_fact(server,
                 (struct metadata){METADATA_CLOCK,
                                   .clock = {server->now_ns, server->now_ns + wall_offset_ns}});
        server->next_clock_ns = server->now_ns + CLOCK_PERIOD_NS;
    }
    if (server->now_ns >= server->next_helper_ns)
        turn_helper(server);
    write_readings(server);
    write_marks(server, WORKER_DELAY_NS);
    write_launches(server);
    int64_t complete_ns = server->now_ns - WORKER_DELAY_NS;
    if (server->launches.count)
        complete_ns = MIN(complete_ns, server->launches.items[0].activity.start_ns);
    writer_add_heartbeat(server->writer, server->now_ns, complete_ns);
    if (!writer_flush(server->writer, &(struct error){""}))
        abort();
    intern_free(&server->names);
}

static void write_identity(struct server *server, const struct job_identity *identity)
{
    const int64_t t_ns = SERVER_BEGIN_NS;
    const struct metadata facts[] = {
        {METADATA_RECORDER, .recorder = {t_ns, identity->host, identity->job, "", "server",
                                         .rank = identity->rank, .ranks = identity->ranks}},
        {METADATA_START, .t_ns = t_ns},
        {METADATA_SENSOR,
         .sensor = {t_ns,
                    {SENSOR_ID, "gpu0", "Simulated GPU", .scope = SCOPE_BOARD, .limit_w = 700}}},
        {METADATA_PROCESS, .process = {t_ns, 0, ENGINE, "server"}},
        {METADATA_DEVICE, .device = {t_ns, .uuid = SENSOR_ID}},
        {METADATA_CONTEXT, .context = {t_ns, .open = true}},
        {METADATA_TRACING, .tracing = {t_ns, .on = true}}};
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        add_fact(server, facts[i]);
    mark(server, ENGINE, MARK_THREAD, "engine", t_ns, ENGINE);
    mark(server, FRONT_END, MARK_THREAD, "front end", t_ns, FRONT_END);
    mark(server, WORKER, MARK_THREAD, "worker", t_ns, WORKER);
    mark(server, FRONT_END, MARK_BEGIN, "listen", t_ns + 1, 0);
    mark(server, ENGINE, MARK_BEGIN, "serve", t_ns + 2, 0);
}

static double or_else(double value, double otherwise)
{
    return value > 0 ? value : otherwise;
}

struct server *server_open(struct server_config config, const char *folder)
{
    config.launches_per_s = or_else(config.launches_per_s, 200);
    config.readings_per_s = or_else(config.readings_per_s, 50);
    config.request_s = or_else(config.request_s, 4);
    struct server *server = new_array(1, sizeof *server);
    *server = (struct server){config,
                              .random = config.seed,
                              .now_ns = SERVER_BEGIN_NS,
                              .step_ns = s_to_ns(1 / STEPS_PER_S),
                              .period_ns = s_to_ns(1 / config.readings_per_s),
                              .next_step_ns = SERVER_BEGIN_NS + NS_PER_S / 2,
                              .next_reading_ns = SERVER_BEGIN_NS,
                              .next_level_ns = SERVER_BEGIN_NS};
    char host[32];
    snprintf(host, sizeof host, "node%d", (int)config.rank);
    struct job_identity identity = {"", "", host, config.ranks ? config.rank : RANK_NONE,
                                    config.ranks};
    identity.job[0] = config.ranks ? '1' : '\0';
    struct error error = {""};
    struct folder_claim claim;
    if (!folder_claim(folder, &identity, &claim, &error))
        abort();
    if (config.rotation.period_ns)
        folder_claim_pieces(&claim);
    if (!(server->writer = writer_create_rotated(claim.path, config.rotation, &error)))
        abort();
    folder_claim_free(&claim);
    write_identity(server, &identity);
    flush(server);
    if (config.is_async)
        writer_detach(server->writer);
    return server;
}

struct server_truth server_run(struct server *server, double seconds)
{
    for (int64_t until_ns = server->now_ns + s_to_ns(seconds); server->now_ns < until_ns;) {
        server->now_ns = MIN(server->now_ns + FLUSH_PERIOD_NS, until_ns);
        flush(server);
    }
    return server->truth;
}

void server_close(struct server *server, bool finishes)
{
    if (finishes) {
        write_marks(server, 0);
        add_fact(server, (struct metadata){METADATA_END, .end = {server->now_ns}});
    }
    if (!writer_close(server->writer, &(struct error){""}))
        abort();
    VEC_FREE(&server->requests);
    VEC_FREE(&server->marks);
    VEC_FREE(&server->launches);
    VEC_FREE(&server->joules);
    intern_free(&server->names);
    free(server);
}

char *server_record(struct server_config config, double seconds, bool finishes,
                    struct server_truth *truth)
{
    char *folder = scratch_create(&(struct error){""});
    struct server *server = server_open(config, folder);
    struct server_truth written = server_run(server, seconds);
    server_close(server, finishes);
    if (truth)
        *truth = written;
    return folder;
}
