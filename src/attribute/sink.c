/* The second pass: counts the launches, and feeds them and the readings to the estimators. */
#include "attribute/analysis.h"
#include "attribute/sensor_fit.h"
#include "resolve/stream.h"
#include "symbol/kernel_names.h"

/* Where the launches of one site go: to their GPU's sensor, or to all those of the host. */
struct route {
    bool known;
    uint32_t kernel;
    VEC(struct outlet {
        struct feed *feed;
        uint32_t shape;
    }) outlets;
    struct account_key last_key;
    uint32_t last_account;
    double seconds;
};

struct pass {
    struct analysis *analysis;
    struct host_analysis *host;
    VEC(struct feed) feeds;   /* by sensor */
    VEC(struct route) routes; /* by site */
};

static void take_samples(void *context, const char *sensor_id, enum channel channel,
                         const struct sample *samples, size_t count)
{
    struct pass *pass = context;
    uint32_t index = intern_find_string(&pass->host->info.sensor_ids, sensor_id);
    if (index < pass->feeds.count)
        feed_samples(&pass->feeds.items[index], channel, samples, count);
}

static uint32_t kernel_of(struct analysis *analysis, const struct timeline_site *site)
{
    bool pause = site->config.kind == ACTIVITY_PAUSE;
    uint32_t kernel = intern_string(&analysis->symbols, pause ? DITHER_ROW : site->name);
    if (kernel == analysis->kernels.count) {
        enum launch_role role = name_is_communication(site->symbol) ? ROLE_WAITING : ROLE_WORK;
        VEC_PUSH(&analysis->kernels, (struct kernel_count){.kind = site->config.kind,
                                                           .role = pause ? ROLE_PAUSE : role});
    }
    return kernel;
}

static bool measures(const struct pass *pass, uint32_t sensor, const struct timeline_site *site)
{
    enum sensor_domain domain = pass->feeds.items[sensor].domain;
    if (site->config.kind == ACTIVITY_HOST_KERNEL)
        return domain == DOMAIN_HOST;
    return domain == DOMAIN_DEVICE &&
           sensor == host_info_device_sensor(&pass->host->info, site->process, site->config.device);
}

static struct route *route_of(struct pass *pass, const struct timeline_launch *launch)
{
    VEC_EXTEND(&pass->routes, (size_t)launch->site_id + 1);
    struct route *route = &pass->routes.items[launch->site_id];
    if (route->known)
        return route;
    const struct timeline_site *site = launch->site;
    *route = (struct route){true, kernel_of(pass->analysis, site)};
    for (uint32_t sensor = 0; sensor < pass->feeds.count; sensor++) {
        struct feed *feed = &pass->feeds.items[sensor];
        if (measures(pass, sensor, site))
            VEC_PUSH(&route->outlets,
                     (struct outlet){
                         feed, feed_shape(feed, route->kernel, site->process, &site->config)});
    }
    return route;
}

/* A list of instances needs no tree, and with both there would be too many accounts. */
static struct account_key key_at(const struct pass *pass, enum account_kind kind, uint32_t process,
                                 struct place place)
{
    return (struct account_key){kind, process,
                                .region = pass->analysis->places.watched ? TREE_ROOT : place.region,
                                .instance = place.instance};
}

static uint32_t account_of(struct pass *pass, struct route *route,
                           const struct timeline_launch *launch)
{
    const struct timeline_site *site = launch->site;
    if (site->config.kind == ACTIVITY_PAUSE)
        return DITHER_ACCOUNT;
    bool on_host = site->config.kind == ACTIVITY_HOST_KERNEL;
    struct account_key key = key_at(pass, on_host ? ACCOUNT_HOST_LOOPS : ACCOUNT_LAUNCHES,
                                    site->process, launch->origin.place);
    if (!pass->analysis->places.watched) {
        key.kernel = route->kernel;
        key.symbol = site->symbol;
        key.callpath = launch->origin.callpath;
    }
    if (memcmp(&key, &route->last_key, sizeof key) != 0) {
        route->last_key = key;
        route->last_account = accounts_open(&pass->analysis->accounts, key);
    }
    return route->last_account;
}

static struct span reported_span(const struct pass *pass)
{
    const struct profile_options *options = pass->analysis->options;
    struct span range = pass->host->info.range;
    return (struct span){options->since_ns ? range.from_ns : TIME_MIN_NS,
                         options->until_ns ? range.until_ns : TIME_MAX_NS};
}

static int64_t overlap_ns(struct span a, struct span b)
{
    int64_t both_ns = MIN(a.until_ns, b.until_ns) - MAX(a.from_ns, b.from_ns);
    return MAX(both_ns, 0);
}

static void count_launch(struct pass *pass, struct route *route, struct account *account,
                         const struct timeline_launch *launch)
{
    struct analysis *analysis = pass->analysis;
    const struct activity *activity = &launch->activity;
    struct kernel_count *kernel = &analysis->kernels.items[route->kernel];
    bool timed = activity_is_timed(activity);
    struct span reported = reported_span(pass), ran = {activity->start_ns, activity->end_ns};
    int64_t inside_ns = overlap_ns(ran, reported);
    int64_t measured_ns =
        route->outlets.count ? overlap_ns(ran, route->outlets.items[0].feed->sensor->covered) : 0;
    kernel->seconds += ns_to_s(inside_ns);
    kernel->measured_s += ns_to_s(measured_ns);
    account->seconds += ns_to_s(inside_ns);
    route->seconds += ns_to_s(inside_ns);
    if (route->seconds >= kernel->config_s) {
        kernel->config_s = route->seconds;
        kernel->config = launch->site->config;
    }
    if (activity->start_ns < reported.from_ns || activity->start_ns >= reported.until_ns)
        return;
    account->calls++;
    kernel->calls++;
    kernel->graph_calls += (launch->site->config.flags & SITE_IN_GRAPH) != 0;
    kernel->bytes += (double)activity->bytes;
    analysis->untimed_calls += !timed;
    analysis->unmeasured_calls += timed && (!route->outlets.count || measured_ns < inside_ns);
    analysis->fenced_calls += launch->site->config.kind == ACTIVITY_KERNEL &&
                              launch->site->config.device == UNKNOWN_DEVICE;
}

static void take_launch(void *context, const struct timeline_launch *launch)
{
    struct pass *pass = context;
    struct route *route = route_of(pass, launch);
    struct payer payer = {account_of(pass, route, launch), 0};
    if (payer.account != DITHER_ACCOUNT)
        payer.issued_ns = launch->origin.issued_ns;
    count_launch(pass, route, &pass->analysis->accounts.all.items[payer.account], launch);
    if (activity_is_timed(&launch->activity))
        VEC_EACH (outlet, &route->outlets)
            estimator_add_launch(outlet->feed->estimator, outlet->shape, launch->activity.start_ns,
                                 launch->activity.end_ns, payer);
}

static bool holds_context(const struct host_info *info, uint32_t process, uint32_t sensor)
{
    VEC_EACH (device, &info->processes.items[process].devices)
        if (device->sensor == sensor && (device->contexts.count || info->imported))
            return true;
    return false;
}

/* A process answers for the gaps of the host, and for those of the GPUs that it uses or may use. */
static void shift_claims(struct pass *pass, uint32_t process, enum claim claim, struct shift shift)
{
    const struct host_info *info = &pass->host->info;
    for (uint32_t sensor = 0; sensor < pass->feeds.count; sensor++) {
        struct feed *feed = &pass->feeds.items[sensor];
        bool uses = feed->domain == DOMAIN_DEVICE && holds_context(info, process, sensor);
        if (uses || feed->domain == DOMAIN_HOST)
            waiting_shift(&feed->waiting, claim, shift);
        if (feed->untraced.of_untraced && claim == CLAIM_REGIONS &&
            (uses || !host_info_uses(info, sensor)))
            waiting_shift(&feed->untraced, claim, shift);
    }
}

static void take_move(void *context, uint32_t process, int64_t t_ns, struct place from,
                      struct place to)
{
    struct pass *pass = context;
    const struct place places[] = {from, to};
    for (int comes = 0; comes <= 1; comes++) {
        if (places[comes].region == TREE_ROOT)
            continue;
        uint32_t account = accounts_open(&pass->analysis->accounts,
                                         key_at(pass, ACCOUNT_REGION_TIME, process, places[comes]));
        shift_claims(pass, process, CLAIM_REGIONS, (struct shift){t_ns, account, comes ? 1 : -1});
    }
}

static void take_cpu_sample(void *context, uint32_t process, struct span span, const char *callpath)
{
    struct pass *pass = context;
    struct account_key key = key_at(pass, ACCOUNT_CPU_SAMPLES, process, (struct place){0});
    key.callpath = callpath;
    uint32_t account = accounts_open(&pass->analysis->accounts, key);
    pass->analysis->accounts.all.items[account].seconds +=
        ns_to_s(overlap_ns(span, reported_span(pass)));
    shift_claims(pass, process, CLAIM_SAMPLES, (struct shift){span.from_ns, account, 1});
    shift_claims(pass, process, CLAIM_SAMPLES, (struct shift){span.until_ns, account, -1});
}

static void take_instructions(void *context, const char *name, uint64_t value)
{
    instructions_count(&((struct pass *)context)->analysis->instructions,
                       (struct instruction_count){name, value >> 32, (uint32_t)value});
}

static void take_code(void *context, const struct code_piece *piece)
{
    instructions_add_code(&((struct pass *)context)->analysis->instructions, piece);
}

static bool advance(void *context, int64_t complete_until_ns)
{
    struct pass *pass = context;
    const struct analysis *analysis = pass->analysis;
    const struct host_info *info = &pass->host->info;
    if (complete_until_ns < TIME_MAX_NS && analysis_is_overdue(analysis))
        return false;
    VEC_EACH (feed, &pass->feeds) {
        if (analysis_is_overdue(analysis))
            return false;
        if (feed->estimator)
            estimator_advance(feed->estimator, complete_until_ns);
    }
    double done = ns_to_s(complete_until_ns - info->host->begin_ns) /
                  (ns_to_s(info->host->end_ns - info->host->begin_ns) + 1e-9);
    double hosts_done = (double)(pass->host - analysis->hosts.items);
    progress_report(&analysis->options->progress,
                    (hosts_done + CLAMP(done, 0, 1)) / (double)analysis->hosts.count);
    return true;
}

static void sum_processes(const struct analysis *analysis, struct host_analysis *host)
{
    VEC_EXTEND(&host->processes, host->info.processes.count);
    for (uint32_t i = 0; i < analysis->accounts.all.count; i++) {
        const struct account *account = &analysis->accounts.all.items[i];
        if (!account_is_of_work(account))
            continue;
        struct process_sums *sums = &host->processes.items[account->key.process];
        struct credit credit = ledger_account(analysis->ledger, i);
        sums->calls += account->calls;
        sums->seconds += account->seconds;
        sums->joules += credit.joules;
        if (account->key.symbol &&
            analysis->kernels.items[account->key.kernel].role == ROLE_WAITING) {
            sums->communication_s += account->seconds;
            sums->communication_j += credit.joules;
        } else {
            sums->computing_s += account->seconds - credit.waited_s;
        }
    }
}

bool analysis_attribute(struct analysis *analysis, struct host_analysis *host,
                        struct trace_host *source)
{
    struct pass pass = {analysis, host};
    VEC_EXTEND(&pass.feeds, host->info.sensors.count);
    for (uint32_t i = 0; i < pass.feeds.count; i++)
        feed_open(&pass.feeds.items[i], analysis, host, i);
    struct timeline_client client = {.samples = take_samples,
                                     .launch = take_launch,
                                     .move = take_move,
                                     .cpu_sample = take_cpu_sample,
                                     .instructions = take_instructions,
                                     .code = take_code,
                                     .advance = advance,
                                     .context = &pass};
    bool finished =
        timeline_walk(analysis->recording, source, &host->info, &analysis->places, &client);
    for (size_t i = 0; i < pass.feeds.count; i++) {
        if (pass.feeds.items[i].estimator && finished)
            host->fits.items[i] = feed_finish(&pass.feeds.items[i], &analysis->accounts);
        feed_close(&pass.feeds.items[i]);
    }
    sum_processes(analysis, host);
    VEC_EACH (route, &pass.routes)
        VEC_FREE(&route->outlets);
    VEC_FREE(&pass.routes);
    VEC_FREE(&pass.feeds);
    return finished;
}
