#include "attribute/requests/step_shares.h"

#include <math.h>

#include "attribute/requests/live_requests.h"
#include "attribute/requests/step_energy.h"
#include "resolve/regions/slot_table.h"

#define MAX_HELD_ROWS 65536 /* of one step; earlier ones get no share of its fixed term */
/* Relative errors at 95%: of a step's energy, and of a share because no true cost is linear. */
#define MIN_STEP_ERROR 0.02
#define SHARE_ERROR 0.18

struct row {
    struct moment moment;
    struct served served;
    size_t id;        /* an offset into the step's IDs */
    uint32_t request; /* among the live ones */
};

/* The rows of a step that has not ended. */
struct open_step {
    VEC(struct row) rows;
    VEC(char) ids;
};

struct pass {
    const struct steps *steps;
    struct step_sums *sums;
    struct step_host *host;
    struct live_requests live;
    uint64_t mark_count;
    struct slot_table slots;
    VEC(struct open_step) open;
    VEC(uint32_t) spare_slots;
    VEC(int64_t) busy_until_ns; /* by process */
};

/* What all rows of a step have in common. */
struct step_facts {
    const struct step *step;
    const struct step_block *block; /* NULL outside the range */
    struct span span;
    double seconds;
    uint8_t windows; /* a bit for each enum token_window */
    struct block_prices prices;
    double joules; /* of all its rows */
};

static bool is_prefill(struct served served, const struct request_part *part)
{
    bool is_first = part->times.first_step_ns == NEVER;
    return served.phase == PHASE_PREFILL ||
           (served.phase == PHASE_UNSTATED && (served.tokens > 1 || (is_first && !served.context)));
}

static void add_work(struct live_part *held, const struct step_facts *facts, struct served served,
                     bool prefill)
{
    struct request_part *part = &held->part;
    struct request_times *times = &part->times;
    if (times->first_step_ns == NEVER) {
        part->starts_decoding = !prefill;
        part->first_context = served.context;
    }
    part->last_context = served.context;
    times->first_step_ns = MIN(times->first_step_ns, facts->span.from_ns);
    times->last_step_ns = MAX(times->last_step_ns, facts->span.until_ns);
    if (!prefill && served.phase != PHASE_INVALID) {
        times->first_decode_ns = MIN(times->first_decode_ns, facts->span.from_ns);
    } else if (prefill && times->first_decode_ns == NEVER) {
        times->first_token_ns = facts->span.until_ns;
        part->first_token_windows = facts->windows;
    }
    for (size_t i = 0; i < WINDOW_COUNT; i++)
        (prefill ? part->work.prefill_tokens : part->work.decode_tokens)[i] +=
            facts->windows >> i & 1 ? (double)served.tokens : 0;
    if (facts->block && held->last_step != facts->step->ordinal) {
        part->work.steps++;
        part->work.seconds += facts->seconds;
        part->in_range = true;
        part->incomplete |= facts->block->incomplete;
    }
    held->last_step = facts->step->ordinal;
}

/* Returns the row's joules. */
static double add_energy(struct request_energy *energy, const struct pass *pass,
                         const struct step_facts *facts, const struct terms *amounts, bool prefill)
{
    const struct step_block *block = facts->block;
    *(isnan(block->energy.joules) ? &energy->has_unmeasured : &energy->has_measured) = true;
    if (isnan(block->energy.joules))
        return 0;
    double joules = terms_dot(&facts->prices.best, amounts);
    *(prefill ? &energy->prefill_j : &energy->decode_j) += joules;
    for (size_t i = 0; i < RIVAL_COUNT; i++)
        energy->rival_j[i] += terms_dot(&facts->prices.rivals[i], amounts);
    if (!(joules > 0))
        return joules;
    double misfit = pass->steps->models.items[block->model].misfit;
    /* A share can be wrong only by what it takes from the step's other requests. */
    double at_stake_j = CLAMP(facts->joules - joules, 0, joules);
    energy->margin_j += fmax(MIN_STEP_ERROR, block->error) * joules +
                        (SHARE_ERROR + misfit / 2) * at_stake_j +
                        joules / block->energy.joules * block->energy.gap_margin_j;
    /* The steps of a block have no measurement of their own. */
    energy->margin_j += block->amounts.of[TERM_FIXED] > 1 ? 2 * misfit * joules : 0;
    return joules;
}

static struct step_facts facts_of(struct pass *pass, const struct step *step, int64_t end_ns)
{
    const struct steps *steps = pass->steps;
    struct step_facts facts = {
        step,
        steps_block(steps, pass->host, step),
        {step->begin_ns + pass->host->offset_ns, end_ns + pass->host->offset_ns},
        .windows = 1 << WINDOW_ALL};
    if (!facts.block)
        return facts;
    bool is_steady = span_contains(steps->steady.span, facts.span.from_ns) &&
                     !spans_contain(&steps->unseen, facts.span.from_ns);
    facts.windows |= 1 << WINDOW_RANGE | is_steady << WINDOW_STEADY;
    int64_t launch_end_ns = steps->steps_per_block == 1 ? facts.block->launch_end_ns : TIME_MIN_NS;
    facts.span.until_ns = MAX(facts.span.until_ns, launch_end_ns);
    /* A step that was queued behind the previous one starts when that ends. */
    while (pass->busy_until_ns.count <= step->process)
        VEC_PUSH(&pass->busy_until_ns, INT64_MIN);
    int64_t *busy_ns = &pass->busy_until_ns.items[step->process];
    bool queued = *busy_ns > facts.span.from_ns && *busy_ns <= facts.span.until_ns;
    facts.seconds = ns_to_s(facts.span.until_ns - (queued ? *busy_ns : facts.span.from_ns));
    *busy_ns = launch_end_ns;
    if (steps->has_energy)
        facts.prices = block_prices_of(steps, facts.block);
    return facts;
}

/* What one step's rows add up to. */
struct step_totals {
    double requests, decode_tokens, prefill_j, decode_j;
    bool has_prefill;
};

static void add_to_sums(struct pass *pass, const struct step_facts *facts,
                        struct step_totals totals)
{
    struct step_sums *sums = pass->sums;
    const struct step_energy *energy = &facts->block->energy;
    double joules = totals.prefill_j + totals.decode_j;
    double gpu_share = energy->cpu_j < energy->joules ? 1 - energy->cpu_j / energy->joules : 0;
    double share = pass->steps->has_gpus ? gpu_share : 1;
    sums->decode_tokens += totals.decode_tokens;
    if (facts->windows >> WINDOW_STEADY & 1 && joules > 0) {
        sums->steady_prefill_j += share * totals.prefill_j;
        sums->steady_decode_j += share * totals.decode_j;
    }
    if (totals.has_prefill || !(joules > 0) || facts->block->incomplete ||
        facts->span.from_ns < pass->steps->steady.warm_ns)
        return;
    struct batch_sums *bin =
        &sums->batches[MIN((size_t)ceil(log2(totals.requests)), BATCH_BINS - 1)];
    bin->min_requests = bin->steps > 0 ? fmin(bin->min_requests, totals.requests) : totals.requests;
    bin->max_requests = fmax(bin->max_requests, totals.requests);
    bin->steps++;
    bin->requests += totals.requests;
    bin->tokens += totals.decode_tokens;
    bin->joules += share * joules;
}

/* Looks up the rows' requests, counts the rows of each, and returns how many requests there are. */
static double find_requests(struct live_requests *live, struct open_step *open)
{
    double requests = 0;
    VEC_EACH (row, &open->rows) {
        const char *id = open->ids.items + row->id;
        row->request = live_requests_find(live, id, strlen(id));
        requests += live->all.items[row->request].rows++ == 0;
    }
    return requests;
}

static double joules_of_rows(const struct open_step *open, const struct terms *prices)
{
    struct terms sum = {{[TERM_FIXED] = 1}};
    VEC_EACH (row, &open->rows) {
        struct terms amounts = terms_of(row->served);
        terms_add(&sum, &amounts);
    }
    return terms_dot(&sum, prices);
}

static void share_rows(struct pass *pass, struct open_step *open, const struct step *step,
                       int64_t end_ns, bool has_ended)
{
    struct live_requests *live = &pass->live;
    struct step_facts facts = facts_of(pass, step, end_ns);
    struct step_totals totals = {find_requests(live, open)};
    facts.joules = joules_of_rows(open, &facts.prices.best);
    VEC_EACH (row, &open->rows) {
        struct terms amounts = terms_of(row->served);
        amounts.of[TERM_FIXED] = has_ended / totals.requests / live->all.items[row->request].rows;
        /* Another host may have ended the request, so a new prompt begins a part of its own. */
        bool restarts = amounts.of[TERM_PREFILL] > 0 && !row->served.context;
        struct live_part *held =
            live_requests_part(live, row->request, step->process, row->moment, restarts);
        bool prefill = is_prefill(row->served, &held->part);
        add_work(held, &facts, row->served, prefill);
        totals.has_prefill |= prefill;
        totals.decode_tokens += prefill ? 0 : (double)row->served.tokens;
        if (facts.block && pass->steps->has_energy)
            *(prefill ? &totals.prefill_j : &totals.decode_j) +=
                add_energy(&held->part.energy, pass, &facts, &amounts, prefill);
    }
    if (facts.block)
        add_to_sums(pass, &facts, totals);
    VEC_EACH (row, &open->rows)
        live->all.items[row->request].rows = 0;
    open->rows.count = open->ids.count = 0;
    live_requests_trim(live);
}

static void hold_row(struct pass *pass, const struct request_event *event, struct moment moment)
{
    uint32_t slot = slot_table_find(&pass->slots, event->process, event->step.ordinal);
    if (slot == NO_SLOT) {
        slot = pass->spare_slots.count ? pass->spare_slots.items[--pass->spare_slots.count]
                                       : (uint32_t)pass->open.count;
        VEC_EXTEND(&pass->open, (size_t)slot + 1);
        slot_table_set(&pass->slots, event->process, event->step.ordinal, slot);
    }
    struct open_step *open = &pass->open.items[slot];
    if (open->rows.count == MAX_HELD_ROWS)
        share_rows(pass, open, &event->step, event->mark.t_ns, false);
    size_t size = strlen(event->name) + 1;
    VEC_PUSH(&open->rows, (struct row){moment, served_unpack(event->mark.value), open->ids.count});
    VEC_APPEND(&open->ids, event->name, size);
}

static void on_step_end(void *context, const struct step *step, int64_t end_ns)
{
    struct pass *pass = context;
    uint32_t slot = slot_table_find(&pass->slots, step->process, step->ordinal);
    share_rows(pass, &pass->open.items[slot], step, end_ns, true);
    slot_table_set(&pass->slots, step->process, step->ordinal, NO_SLOT);
    VEC_PUSH(&pass->spare_slots, slot);
}

static void on_request(void *context, const struct request_event *event)
{
    struct pass *pass = context;
    struct moment moment = {event->mark.t_ns + pass->host->offset_ns, ++pass->mark_count};
    if (event->kind == MARK_SERVE) {
        if (event->step.ordinal)
            hold_row(pass, event, moment);
        return;
    }
    size_t length = strlen(event->name);
    length = event->kind == MARK_TENANT ? MIN(event->mark.value, length) : length;
    uint32_t request = live_requests_find(&pass->live, event->name, length);
    struct live_part *held = live_requests_part(&pass->live, request, event->process, moment,
                                                event->kind == MARK_REQUEST_BEGIN);
    /* The part may be the last steps of an earlier request, while this one's step is still open. */
    if (event->kind == MARK_REQUEST_END && pass->slots.open && held->part.starts_decoding)
        held = live_requests_part(&pass->live, request, event->process, moment, true);
    if (event->kind == MARK_TENANT) {
        held->tenant = held->tenant ? held->tenant : copy_string(event->name + length);
    } else if (event->kind == MARK_REQUEST_BEGIN) {
        held->part.times.arrival_ns = MIN(held->part.times.arrival_ns, moment.t_ns);
    } else {
        held->part.end = moment;
        held->part.outcome = request_outcome_unpack(event->mark.value);
        pass->live.all.items[request].end_order = moment.order;
    }
    held->part.in_range |= event->kind != MARK_TENANT &&
                           span_contains(pass->host->analysis.info.selected, event->mark.t_ns);
    live_requests_trim(&pass->live);
}

bool step_shares_make(const struct steps *steps, struct sorter *parts, struct step_sums *sums)
{
    bool finished = true;
    for (uint32_t i = 0; finished && i < steps->hosts.count; i++) {
        struct pass pass = {steps, sums, &steps->hosts.items[i], {parts, i}};
        finished = steps_stream(
            steps, pass.host,
            (struct event_sink){.request = on_request, .step_end = on_step_end, .context = &pass});
        live_requests_close(&pass.live);
        slot_table_free(&pass.slots);
        VEC_EACH (open, &pass.open) {
            VEC_FREE(&open->rows);
            VEC_FREE(&open->ids);
        }
        VEC_FREE(&pass.open);
        VEC_FREE(&pass.spare_slots);
        VEC_FREE(&pass.busy_until_ns);
    }
    return finished;
}
