#include "report/serving/serving_build.h"

#include <math.h>

#include "base/units.h"
#include "report/serving/profile_requests.h"
#include "resolve/sensor_survey.h"

/* For the notes, as shares of the energy in question. */
#define MAX_IDENTIFIED_SPREAD 0.15
#define MIN_OUTLIER_SHARE 0.01
#define MAX_OTHER_WORK_SHARE 0.2

#define RECENT_NS (10 * NS_PER_S)

struct request_sums {
    struct serving *serving;
    double decode_tokens, decoded_output_tokens; /* in the range */
    double joules, spread_j;
    uint64_t without_steps, with_unlike_workers;
};

static void add_request(void *context, const struct request *request)
{
    struct request_sums *sums = context;
    struct serving *serving = sums->serving;
    serving->requests++;
    serving->failed_requests += request->failed;
    serving->input_tokens += fmax(request->input_tokens[WINDOW_STEADY], 0);
    serving->output_tokens += fmax(request->output_tokens[WINDOW_STEADY], 0);
    serving->successful_queries += request->failed ? 0 : request->share[WINDOW_STEADY];
    sums->decode_tokens += request->decode_tokens;
    sums->decoded_output_tokens += request->decoded_output_tokens;
    sums->joules += fmax(request->prefill_j + request->decode_j, 0);
    sums->spread_j += fmax(request->below_j, request->above_j);
    sums->with_unlike_workers += request->has_unlike_workers;
    sums->without_steps +=
        request->steps == 0 && !request->failed && request->ended && !request->incomplete;
}

static void add_known(double *sum, double joules)
{
    *sum = isnan(joules) ? *sum : fmax(*sum, 0) + joules;
}

/* Returns how many GPUs were measured. A sensor has the role that it has in the whole range. */
static int add_span_energy(struct serving *serving, const struct steps *steps,
                           const struct step_host *host, struct span ran)
{
    const struct host_info *whole = &host->analysis.info;
    struct span span = span_clip(
        (struct span){ran.from_ns - host->offset_ns, ran.until_ns - host->offset_ns}, whole->range);
    int gpus = 0;
    if (span.until_ns <= span.from_ns)
        return gpus;
    struct host_info steady;
    host_info_build(&steady, steps->recording, whole->host, time_range_of(span, whole->host));
    sensor_survey(&steady, 0);
    for (size_t i = 0; i < MIN(whole->sensors.count, steady.sensors.count); i++) {
        const struct sensor_stats *sensor = &whole->sensors.items[i];
        double joules = sensor_stats_joules(&steady.sensors.items[i]);
        add_known(&serving->joules, sensor->role == SENSOR_COUNTED ? joules : NAN);
        double gpu_j = steps->has_gpus && sensor->domain == DOMAIN_DEVICE ? joules : NAN;
        add_known(&serving->total_gpu_energy_j, gpu_j);
        gpus += !isnan(gpu_j);
    }
    host_info_free(&steady);
    return gpus;
}

/* Energy counts only while steps were recorded, as tokens do. */
static void add_host_energy(struct serving *serving, const struct steps *steps,
                            const struct step_host *host)
{
    struct span ran = steps->steady.ran;
    int gpus = 0;
    for (size_t i = spans_find(&steps->unseen, ran.from_ns); ran.from_ns < ran.until_ns; i++) {
        struct span gap = i < steps->unseen.count ? steps->unseen.items[i]
                                                  : (struct span){TIME_MAX_NS, TIME_MAX_NS};
        int measured = add_span_energy(serving, steps, host,
                                       (struct span){ran.from_ns, MIN(gap.from_ns, ran.until_ns)});
        gpus = MAX(gpus, measured);
        ran.from_ns = gap.until_ns;
    }
    serving->gpus += gpus;
}

static double ratio(double amount, double of)
{
    return of > 0 ? amount / of : NAN;
}

/* If not, the energy that steps lack need not be idle. */
static bool are_steps_measured(const struct steps *steps)
{
    VEC_EACH (block, &steps->blocks)
        if (isnan(block->energy.joules) && span_contains(steps->steady.span, block->span.from_ns))
            return false;
    return true;
}

static void set_rates(struct serving *serving, const struct steps *steps,
                      const struct step_sums *sums)
{
    double *divided_j = steps->has_gpus ? &serving->total_gpu_energy_j : &serving->joules;
    double steps_j = sums->steady_prefill_j + sums->steady_decode_j;
    /* Beside a stop, the launches outside steps are those of steps that were not recorded. */
    double other_j =
        spans_overlap_ns(&steps->unseen, steps->steady.ran) ? 0 : steps->steady_other_j;
    /* The readings lag, so they miss the end of a brief span. The steps' energy allows for that. */
    double missed_j = fmax(steps_j + other_j - *divided_j, 0);
    serving->joules += missed_j;
    serving->total_gpu_energy_j += missed_j;
    double joules = *divided_j;

    serving->input_tokens_per_second = serving->input_tokens / serving->seconds;
    serving->output_tokens_per_second = serving->output_tokens / serving->seconds;
    serving->avg_total_gpu_power_w = serving->total_gpu_energy_j / serving->seconds;
    serving->avg_power_w = ratio(serving->avg_total_gpu_power_w, serving->gpus);
    serving->joules_per_input_token = ratio(joules, serving->input_tokens);
    serving->joules_per_output_token = ratio(joules, serving->output_tokens);
    serving->joules_per_total_token = ratio(joules, serving->input_tokens + serving->output_tokens);
    serving->joules_per_successful_query = ratio(joules, serving->successful_queries);
    serving->prefill_joules_per_input_token =
        serving->joules_per_input_token * ratio(sums->steady_prefill_j, steps_j);
    serving->decode_joules_per_output_token =
        serving->joules_per_output_token * ratio(sums->steady_decode_j, steps_j);
    serving->idle_share =
        steps_j > 0 && are_steps_measured(steps) ? fmax(1 - (steps_j + other_j) / joules, 0) : NAN;
}

/* The sums over steps count parallel workers' tokens repeatedly, and rejected draft tokens too. */
static void set_batches(struct serving *serving, const struct step_sums *sums,
                        const struct request_sums *requests)
{
    _Static_assert(BATCH_BINS == MAX_BATCH_ROWS, "each bin may need a row");
    double once = ratio(requests->decode_tokens, sums->decode_tokens);
    double output = ratio(requests->decoded_output_tokens, sums->decode_tokens);
    for (const struct batch_sums *bin = sums->batches; bin < sums->batches + BATCH_BINS; bin++)
        if (bin->steps > 0 && once > 0)
            serving->batches[serving->batch_count++] =
                (struct batch_row){bin->min_requests,
                                   bin->max_requests,
                                   bin->requests / bin->steps,
                                   round(bin->steps * once),
                                   bin->joules,
                                   bin->joules / (bin->steps * once),
                                   ratio(bin->joules, bin->tokens * output)};
}

static void check_marks(struct diagnostics *notes, const struct steps *steps,
                        const struct request_sums *requests)
{
    if (steps->stray_rows)
        DIAGNOSE(notes, serve_outside_regions, format_count((uint64_t)steps->stray_rows).text);
    if (steps->invalid_rows)
        DIAGNOSE(notes, serve_counts_invalid, format_count((uint64_t)steps->invalid_rows).text);
    if (requests->without_steps)
        DIAGNOSE(notes, requests_without_steps, format_count(requests->without_steps).text);
    if (requests->with_unlike_workers)
        DIAGNOSE(notes, request_ids_shared, format_count(requests->with_unlike_workers).text);
}

static void check_energy(struct diagnostics *notes, const struct steps *steps,
                         const struct step_sums *sums, const struct request_sums *requests)
{
    if (requests->spread_j > MAX_IDENTIFIED_SPREAD * requests->joules)
        DIAGNOSE(notes, cost_model_unidentified, 100 * requests->spread_j / requests->joules);
    double other_share = steps->steady_other_j /
                         (steps->steady_other_j + sums->steady_prefill_j + sums->steady_decode_j);
    if (other_share > MAX_OTHER_WORK_SHARE)
        DIAGNOSE(notes, launches_outside_steps, 100 * other_share);
    double outlier_j = 0;
    uint64_t outliers = 0;
    VEC_EACH (block, &steps->blocks) {
        outliers += block_is_outlier(steps, block);
        outlier_j += block_is_outlier(steps, block) ? block->energy.joules : 0;
    }
    if (outlier_j > MIN_OUTLIER_SHARE * requests->joules)
        DIAGNOSE(notes, steps_outliers, format_si(outlier_j, "J").text,
                 format_count(outliers).text);
    if (steps->steps_per_block > 1)
        DIAGNOSE(notes, steps_grouped, format_count(MAX_STEP_BLOCKS).text, steps->steps_per_block);
}

static bool expects_requests(const struct recording *recording)
{
    VEC_EACH (file, &recording->files)
        if (file->recorder.llm)
            return true;
    return false;
}

void serving_build_recent(struct profile *profile, struct recording *recording,
                          const struct analysis_options *options)
{
    const struct trace_host *host = recording->hosts.items;
    struct span span = time_range_recorded_on(options->range, host);
    struct analysis_options recent = *options;
    recent.only_totals = true;
    bool is_cut = span.until_ns - span.from_ns > RECENT_NS;
    if (is_cut)
        recent.range = time_range_of((struct span){span.until_ns - RECENT_NS, span.until_ns}, host);
    serving_build(profile, recording, &recent);
    if (is_cut)
        profile->serving.requests = profile->serving.failed_requests = NAN;
    if (profile->requests)
        request_analysis_free(profile->requests);
    profile->requests = NULL;
}

void serving_build(struct profile *profile, struct recording *recording,
                   const struct analysis_options *options)
{
    profile_analyse_requests(profile, recording, options, !options->only_totals);
    struct request_analysis *analysis = profile->requests;
    if (!analysis) {
        bool overdue = deadline_has_passed(options);
        profile->provisional |= overdue;
        if (!overdue && !profile->run.running && expects_requests(recording))
            DIAGNOSE(&profile->notes, llm_saw_nothing);
        return;
    }
    const struct steps *steps = analysis->steps;
    struct serving serving = {steps->blocks.count > 0,
                              .steady = steps->steady.found,
                              .since_s = ns_to_s(steps->steady.ran.from_ns),
                              .until_s = ns_to_s(steps->steady.ran.until_ns),
                              .seconds =
                                  span_seconds(steps->steady.ran) -
                                  ns_to_s(spans_overlap_ns(&steps->unseen, steps->steady.ran)),
                              .joules = NAN,
                              .total_gpu_energy_j = NAN};
    struct request_sums requests = {&serving};
    struct error error = {""};
    if (!request_analysis_each(analysis, add_request, &requests, &error)) {
        DIAGNOSE(&profile->notes, requests_not_analysed, error.message);
        profile->provisional = true;
        return;
    }
    check_marks(&profile->notes, steps, &requests);
    if (!serving.present)
        return;
    VEC_EACH (host, &steps->hosts)
        add_host_energy(&serving, steps, host);
    set_rates(&serving, steps, &analysis->sums);
    set_batches(&serving, &analysis->sums, &requests);
    if (steps->has_energy)
        check_energy(&profile->notes, steps, &analysis->sums, &requests);
    profile->serving = serving;
}
