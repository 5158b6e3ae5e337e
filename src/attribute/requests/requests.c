#include "attribute/requests/requests.h"

#include <math.h>

#include "base/text.h"

/* How far a parallel worker may lag behind the one that ended a request. */
#define MAX_WORKER_LAG_NS (50 * NS_PER_MS)
/* For this many of a sensor's periods, a request may get its neighbours' power. */
#define BLUR_PERIODS 0.5
#define MAX_BLUR_ERROR 0.5

struct worker {
    uint32_t host, process;
    struct request_work work;
    bool has_ended;
};

/* The request that is being merged. */
struct merged {
    char *id, *tenant; /* NULL before the first part, and while there is no tenant */
    struct request_part sum;
    VEC(struct worker) workers;
};

static struct worker *find_worker(const struct merged *merged, const struct request_part *part)
{
    VEC_EACH (worker, &merged->workers)
        if (worker->host == part->host && worker->process == part->process)
            return worker;
    return NULL;
}

/* Whether workers each end the request themselves, and this part's has yet to. */
static bool is_lagging_worker(const struct merged *merged, const struct request_part *part)
{
    const struct worker *own = find_worker(merged, part);
    if (part->end.t_ns == NEVER || (own && own->has_ended) ||
        part->first.t_ns - merged->sum.end.t_ns > MAX_WORKER_LAG_NS)
        return false;
    VEC_EACH (worker, &merged->workers)
        if (worker->has_ended &&
            worker->work.prefill_tokens[WINDOW_ALL] + worker->work.decode_tokens[WINDOW_ALL] > 0)
            return true;
    return false;
}

static bool belongs(const struct merged *merged, const struct request_part *part)
{
    if (!merged->id || !text_equal(merged->id, request_part_id(part)))
        return false;
    if (moment_compare(part->first, merged->sum.end) <= 0 || is_lagging_worker(merged, part))
        return true;
    bool overruns = part->starts_decoding && part->first_context > 0 &&
                    part->first_context >= merged->sum.last_context &&
                    part->first.t_ns - merged->sum.end.t_ns <= MAX_OVERRUN_NS;
    return part->times.arrival_ns == NEVER && (part->times.first_step_ns == NEVER || overruns);
}

static void add_times(struct request_part *sum, const struct request_part *part)
{
    struct request_times *times = &sum->times;
    /* A prompt after decoding is computed again, after a preemption, and gives no first token. */
    if (part->times.first_step_ns <= times->first_decode_ns &&
        part->times.first_token_ns > times->first_token_ns) {
        times->first_token_ns = part->times.first_token_ns;
        sum->first_token_windows = part->first_token_windows;
    }
    times->arrival_ns = MIN(times->arrival_ns, part->times.arrival_ns);
    times->first_step_ns = MIN(times->first_step_ns, part->times.first_step_ns);
    times->first_decode_ns = MIN(times->first_decode_ns, part->times.first_decode_ns);
    times->last_step_ns = MAX(times->last_step_ns, part->times.last_step_ns);
    if (moment_compare(part->end, sum->end) < 0)
        sum->end = part->end;
}

static void add_work(struct merged *merged, const struct request_part *part)
{
    struct worker *worker = find_worker(merged, part);
    if (!worker) {
        VEC_PUSH(&merged->workers, (struct worker){part->host, part->process});
        worker = VEC_LAST(&merged->workers);
    }
    worker->has_ended |= part->end.t_ns != NEVER;
    struct request_work *own = &worker->work, *most = &merged->sum.work;
    most->steps = fmax(most->steps, own->steps += part->work.steps);
    most->seconds = fmax(most->seconds, own->seconds += part->work.seconds);
    for (size_t i = 0; i < WINDOW_COUNT; i++) {
        most->prefill_tokens[i] =
            fmax(most->prefill_tokens[i], own->prefill_tokens[i] += part->work.prefill_tokens[i]);
        most->decode_tokens[i] =
            fmax(most->decode_tokens[i], own->decode_tokens[i] += part->work.decode_tokens[i]);
    }
}

static void add_part(struct merged *merged, const struct request_part *part)
{
    struct request_part *sum = &merged->sum;
    if (!merged->id) {
        merged->id = copy_string(request_part_id(part));
        *sum = (struct request_part){.end = part->end,
                                     .outcome = part->outcome,
                                     .times = part->times,
                                     .first_token_windows = part->first_token_windows};
    }
    if (!merged->tenant && *request_part_tenant(part))
        merged->tenant = copy_string(request_part_tenant(part));
    add_times(sum, part);
    add_work(merged, part);
    sum->outcome =
        (struct request_outcome){MAX(sum->outcome.input_tokens, part->outcome.input_tokens),
                                 MAX(sum->outcome.output_tokens, part->outcome.output_tokens),
                                 sum->outcome.failed || part->outcome.failed};
    sum->energy.prefill_j += part->energy.prefill_j;
    sum->energy.decode_j += part->energy.decode_j;
    sum->energy.has_measured |= part->energy.has_measured;
    sum->energy.has_unmeasured |= part->energy.has_unmeasured;
    sum->energy.margin_j += part->energy.margin_j;
    for (size_t i = 0; i < RIVAL_COUNT; i++)
        sum->energy.rival_j[i] += part->energy.rival_j[i];
    if (part->times.first_step_ns != NEVER && part->times.first_step_ns == sum->times.first_step_ns)
        sum->first_context = part->first_context;
    sum->last_context = part->times.first_step_ns == NEVER ? sum->last_context : part->last_context;
    sum->in_range |= part->in_range;
    sum->incomplete |= part->incomplete;
}

/* A true count is divided between the windows as the inferred one is. */
static void set_tokens(struct request *request, const struct request_part *sum)
{
    const double *input = sum->work.prefill_tokens;
    double output[WINDOW_COUNT];
    for (size_t i = 0; i < WINDOW_COUNT; i++)
        output[i] = sum->work.decode_tokens[i] + (sum->first_token_windows >> i & 1);
    double true_input = (double)sum->outcome.input_tokens,
           true_output = (double)sum->outcome.output_tokens;
    bool has_steps = sum->times.first_step_ns != NEVER;
    for (size_t i = 0; i < WINDOW_COUNT; i++) {
        request->share[i] =
            output[WINDOW_ALL] > 0 ? output[i] / output[WINDOW_ALL] : i != WINDOW_STEADY;
        double input_share =
            input[WINDOW_ALL] > 0 ? input[i] / input[WINDOW_ALL] : request->share[i];
        request->input_tokens[i] = true_input >= 0 ? true_input * input_share
                                   : has_steps     ? input[i]
                                                   : NAN;
        request->output_tokens[i] = true_output >= 0 ? true_output * request->share[i]
                                    : has_steps      ? output[i]
                                                     : NAN;
    }
    if (request->decode_tokens > 0)
        request->decoded_output_tokens = fmax(request->output_tokens[WINDOW_RANGE] -
                                                  (sum->first_token_windows >> WINDOW_RANGE & 1),
                                              0);
    request->incomplete |=
        input[WINDOW_RANGE] < input[WINDOW_ALL] || output[WINDOW_RANGE] < output[WINDOW_ALL];
}

static void set_times(struct request *request, const struct request_part *sum)
{
    const struct request_times *times = &sum->times;
    int64_t start_ns = MIN(times->arrival_ns, times->first_step_ns);
    int64_t end_ns = request->ended ? sum->end.t_ns : times->last_step_ns;
    request->start_s = request->latency_s = request->first_token_s = NAN;
    if (start_ns == NEVER)
        return;
    request->start_s = ns_to_s(start_ns);
    if (end_ns >= start_ns)
        request->latency_s = ns_to_s(end_ns - start_ns);
    if (times->first_token_ns >= start_ns)
        request->first_token_s = ns_to_s(times->first_token_ns - start_ns);
}

static void set_energy(struct request *request, const struct request_energy *energy,
                       double period_s)
{
    double joules = energy->prefill_j + energy->decode_j;
    bool is_unknown = energy->has_unmeasured && !energy->has_measured;
    request->prefill_j = is_unknown ? NAN : energy->prefill_j;
    request->decode_j = is_unknown ? NAN : energy->decode_j;
    request->incomplete |= energy->has_unmeasured && energy->has_measured;
    request->margin_j = energy->margin_j;
    request->blur_j = joules * fmin(BLUR_PERIODS * period_s / request->seconds, MAX_BLUR_ERROR);
    for (size_t i = 0; i < RIVAL_COUNT; i++) {
        request->below_j = fmax(request->below_j, joules - energy->rival_j[i]);
        request->above_j = fmax(request->above_j, energy->rival_j[i] - joules);
    }
}

/* Whether it was in flight when the recording of steps began or stopped. */
static bool is_cut(const struct request_part *sum, const struct steps *steps)
{
    bool lacks_prompt = steps->has_prompts && sum->times.arrival_ns == NEVER &&
                        sum->first_context > 0 && sum->work.prefill_tokens[WINDOW_ALL] == 0;
    return lacks_prompt || (sum->end.t_ns == NEVER && sum->times.last_step_ns > steps->cut_ns);
}

/* Whether some of its steps may have run while tracing was stopped. */
static bool is_interrupted(const struct request_part *sum, const struct steps *steps)
{
    const struct request_times *times = &sum->times;
    bool has_steps = times->first_step_ns != NEVER;
    int64_t from_ns = MIN(MIN(times->arrival_ns, times->first_step_ns), sum->end.t_ns);
    if (from_ns == NEVER)
        return false;
    int64_t until_ns = sum->end.t_ns != NEVER
                           ? sum->end.t_ns
                           : MAX(from_ns, times->last_step_ns) + MAX_STEP_PAUSE_NS;
    if (times->arrival_ns == NEVER && (!has_steps || sum->first_context > 0))
        from_ns =
            sum->work.prefill_tokens[WINDOW_ALL] > 0 ? from_ns - MAX_STEP_PAUSE_NS : TIME_MIN_NS;
    return spans_overlap_ns(&steps->stopped, (struct span){from_ns, until_ns}) > 0;
}

/* Parallel workers do the same work, and disaggregated ones do one phase each. */
static bool has_unlike_workers(const struct merged *merged)
{
    const struct request_work *most = &merged->sum.work;
    VEC_EACH (worker, &merged->workers) {
        double prefill = worker->work.prefill_tokens[WINDOW_ALL];
        if (prefill > 1 && prefill < most->prefill_tokens[WINDOW_ALL] &&
            worker->work.decode_tokens[WINDOW_ALL] > 0)
            return true;
    }
    return false;
}

static void finish(struct merged *merged, const struct steps *steps, request_callback *on_request,
                   void *context)
{
    struct request_part *sum = &merged->sum;
    if (merged->id && sum->in_range) {
        /* Its true counts would include tokens whose energy it lacks. */
        bool interrupted = is_interrupted(sum, steps);
        if (interrupted)
            sum->outcome.input_tokens = sum->outcome.output_tokens = TOKENS_UNKNOWN;
        struct request request = {merged->id,
                                  merged->tenant ? merged->tenant : "",
                                  sum->work.steps,
                                  sum->work.seconds,
                                  .decode_tokens = sum->work.decode_tokens[WINDOW_RANGE],
                                  .ended = sum->end.t_ns != NEVER,
                                  .failed = sum->outcome.failed,
                                  .incomplete =
                                      sum->incomplete || interrupted || is_cut(sum, steps),
                                  .has_unlike_workers = has_unlike_workers(merged)};
        set_tokens(&request, sum);
        /* A stretch cuts about as many requests at its start as at its end, so one of each pair
         * counts. */
        if (interrupted && !request.ended)
            request.share[WINDOW_STEADY] = 0;
        set_times(&request, sum);
        set_energy(&request, &sum->energy, steps->period_s);
        on_request(context, &request);
    }
    free(merged->id);
    free(merged->tenant);
    merged->id = merged->tenant = NULL;
    merged->workers.count = 0;
}

void requests_merge(const struct steps *steps, struct sorter *parts, request_callback *on_request,
                    void *context)
{
    struct merged merged = {0};
    sorter_rewind(parts);
    for (const struct request_part *part; (part = sorter_next(parts));) {
        if (!belongs(&merged, part))
            finish(&merged, steps, on_request, context);
        add_part(&merged, part);
    }
    finish(&merged, steps, on_request, context);
    VEC_FREE(&merged.workers);
}
