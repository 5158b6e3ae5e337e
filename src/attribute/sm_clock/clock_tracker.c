#include "attribute/sm_clock/clock_tracker.h"

#include <math.h>

#include "attribute/sm_clock/clock_model.h"
#include "attribute/sm_clock/launch_cells.h"
#include "attribute/sm_clock/throttle_loss.h"

#define WINDOW_BINS (20 * NS_PER_S / BIN_NS)
/* A window needs the anchors after it, and a steady clock is logged only once a second. */
#define MARGIN_NS (1500 * NS_PER_MS)
/* A window with more launches ends early, since the estimator has to hold them meanwhile. */
#define MAX_WINDOW_LAUNCHES 1000000
#define MAX_THROTTLED_PARTS 500000         /* bounds the memory */
#define VISIT_BINS (NS_PER_S / 2 / BIN_NS) /* a longer absence from a band ends a visit */
#define MAX_TIMING_BINS 4                  /* a longer launch runs at several clocks */
/* A bin is mixed if no cell has this share of its time. A window is interleaved if enough of its
 * time lies in runs of mixed bins that are at least as long as a power reading. */
#define MIN_DOMINANT_SHARE 0.9
#define MIN_MIXED_BINS 4
#define MAX_INTERLEAVED_SHARE 0.03
/* These keep damaged data from costing much time. */
#define MAX_LAUNCH_NS (3600 * NS_PER_S)
#define MAX_MHZ 1e5

/* An account's throttled launches of one class in one band of clocks. */
struct throttled_part {
    struct part_key {
        uint32_t account, class_id;
        int32_t band;
    } key;
    double seconds, megacycles;
};

struct clock_tracker {
    struct clock_tracker_config config;
    struct anchor_stream stream;
    struct launch_cells launches;
    struct clock_window window;
    size_t window_launches; /* added since the last window was closed */
    struct clock_model model;

    VEC(duration_curve) curves; /* by class: its launches that ran alone, by estimated clock */
    struct intern part_keys;
    VEC(struct throttled_part) parts;
    clock_sums_vec accounts;
};

struct clock_tracker *clock_tracker_create(const struct clock_tracker_config *config)
{
    struct clock_tracker *tracker = new_array(1, sizeof *tracker);
    tracker->config = *config;
    tracker->stream.period_ns = config->reading_period_ns;
    tracker->launches.range = config->range;
    return tracker;
}

void clock_tracker_free(struct clock_tracker *tracker)
{
    anchors_free(&tracker->stream);
    launch_cells_free(&tracker->launches);
    VEC_FREE(&tracker->window.bins);
    VEC_FREE(&tracker->window.timings);
    clock_model_free(&tracker->model);
    VEC_EACH (curve, &tracker->curves)
        VEC_FREE(curve);
    VEC_FREE(&tracker->curves);
    intern_free(&tracker->part_keys);
    VEC_FREE(&tracker->parts);
    VEC_FREE(&tracker->accounts);
    free(tracker);
}

void clock_tracker_add_launch(struct clock_tracker *tracker, const struct clock_launch *launch)
{
    tracker->window_launches++;
    if (launch->start_ns >= 0 && launch->end_ns > launch->start_ns &&
        launch->end_ns - launch->start_ns <= MAX_LAUNCH_NS)
        VEC_PUSH(&tracker->launches.pending, *launch);
}

static bool is_clock(struct reading mhz)
{
    return mhz.value >= 1 && mhz.value < MAX_MHZ;
}

void clock_tracker_add_reading(struct clock_tracker *tracker, struct reading mhz)
{
    if (is_clock(mhz))
        VEC_PUSH(&tracker->stream.clocks, mhz);
}

void clock_tracker_add_reasons(struct clock_tracker *tracker, struct reading throttle_bits)
{
    if (throttle_bits.value >= 0 && throttle_bits.value <= UINT32_MAX)
        VEC_PUSH(&tracker->stream.reasons, throttle_bits);
}

void clock_tracker_add_exact(struct clock_tracker *tracker, struct reading mhz)
{
    if (is_clock(mhz))
        VEC_PUSH(&tracker->stream.exact, mhz);
}

/* The bin in which a cell's duration says what the clock was, or NULL. */
static struct clock_bin *timing_bin(const struct clock_window *window,
                                    const struct launch_cell *cell)
{
    size_t index = (size_t)((cell->first_bin + cell->last_bin) / 2 - window->first_bin);
    bool tells = cell->work == WORK_KERNEL && cell->count > 0 &&
                 cell->last_bin - cell->first_bin < MAX_TIMING_BINS;
    return tells && index < window->bins.count ? &window->bins.items[index] : NULL;
}

static void fill_window(struct clock_tracker *tracker, int64_t first_bin, int64_t end_bin)
{
    struct clock_window *window = &tracker->window;
    window->first_bin = first_bin;
    window->class_count = tracker->launches.classes.count;
    window->bins.count = window->timings.count = 0;
    VEC_EXTEND(&window->bins, (size_t)(end_bin - first_bin));
    VEC_EACH (cell, &tracker->launches.cells) {
        for (int64_t bin = cell->first_bin; bin <= cell->last_bin && bin < end_bin; bin++)
            window->bins.items[bin - first_bin].busy = true;
        if (cell->first_bin < end_bin) {
            struct clock_bin *first = &window->bins.items[cell->first_bin - first_bin];
            first->seconds += cell->seconds;
            first->largest_s = fmax(first->largest_s, cell->seconds);
        }
        struct clock_bin *bin = timing_bin(window, cell);
        if (bin)
            bin->end_timing++;
    }
    uint32_t total = 0;
    VEC_EACH (bin, &window->bins) {
        bin->first_timing = total;
        total += bin->end_timing;
        bin->end_timing = bin->first_timing;
    }
    VEC_EXTEND(&window->timings, total);
    VEC_EACH (cell, &tracker->launches.cells) {
        struct clock_bin *bin = timing_bin(window, cell);
        if (bin)
            window->timings.items[bin->end_timing++] =
                (struct timing){cell->class_id, (float)(cell->sum_s / cell->count)};
    }
}

static void add_throttled(struct clock_tracker *tracker, const struct launch_cell *cell,
                          double seconds, double mhz)
{
    struct part_key key = {cell->account, cell->class_id, band_of(log(mhz))};
    uint32_t id = tracker->parts.count < MAX_THROTTLED_PARTS
                      ? intern_bytes(&tracker->part_keys, &key, sizeof key)
                      : intern_find(&tracker->part_keys, &key, sizeof key);
    if (id == INTERN_ABSENT)
        return;
    if (id == tracker->parts.count)
        VEC_PUSH(&tracker->parts, (struct throttled_part){key});
    tracker->parts.items[id].seconds += seconds;
    tracker->parts.items[id].megacycles += seconds * mhz;
}

/* Credits the part of a cell that lies in the window, and leaves the rest in the cell. */
static void credit_cell(struct clock_tracker *tracker, struct launch_cell *cell, int64_t end_bin)
{
    int64_t bins = MIN(cell->last_bin + 1, end_bin) - cell->first_bin;
    const struct clock_bin *first =
        &tracker->window.bins.items[cell->first_bin - tracker->window.first_bin];
    double mhz = 0;
    bool throttled = false;
    for (const struct clock_bin *bin = first; bin < first + bins; bin++) {
        mhz += bin->mhz / (double)bins;
        throttled |= bin->throttled;
    }
    double seconds = cell->seconds * (double)bins / (double)(cell->last_bin + 1 - cell->first_bin);
    bool ramping = !throttled && mhz < RAMPED_UP_RATIO * tracker->stream.full_mhz;
    if (!isnan(mhz) && cell->count > 0 && !ramping) {
        struct moments sums = moments_at(log(mhz), cell->count, cell->sum_s, cell->sum_s2);
        struct band *band = curve_add(&tracker->curves.items[cell->class_id], &sums);
        band->visits += !band->visits || cell->first_bin - band->last_visit > VISIT_BINS;
        band->last_visit = cell->first_bin;
    }
    cell->first_bin += bins;
    cell->seconds -= seconds;
    cell->count = 0;
    if (isnan(mhz) || seconds == 0)
        return;
    VEC_EXTEND(&tracker->accounts, (size_t)cell->account + 1);
    struct clock_sums *account = &tracker->accounts.items[cell->account];
    account->clocked_s += seconds;
    account->megacycles += seconds * mhz;
    if (throttled)
        add_throttled(tracker, cell, seconds, mhz);
    else if (tracker->stream.has_reasons)
        account->judged_s += seconds;
}

static bool is_interleaved(const struct clock_window *window)
{
    double seconds = 0, interleaved_s = 0;
    size_t mixed_bins = 0;
    VEC_EACH (bin, &window->bins) {
        if (bin->seconds > 0)
            mixed_bins = bin->largest_s < MIN_DOMINANT_SHARE * bin->seconds ? mixed_bins + 1 : 0;
        seconds += bin->seconds;
        interleaved_s += mixed_bins >= MIN_MIXED_BINS ? bin->seconds : 0;
    }
    return interleaved_s > MAX_INTERLEAVED_SHARE * seconds;
}

static void report_clocks(const struct clock_tracker *tracker)
{
    const struct clock_window *window = &tracker->window;
    struct clock_piece piece = {.interleaved = is_interleaved(window)};
    for (size_t i = 0; tracker->config.on_clock && i < window->bins.count; i++) {
        int64_t from_ns = (window->first_bin + (int64_t)i) * BIN_NS;
        piece.span = (struct span){from_ns, from_ns + BIN_NS};
        piece.mhz = window->bins.items[i].mhz;
        piece.throttled = window->bins.items[i].throttled;
        if (window->bins.items[i].busy && !isnan(piece.mhz))
            tracker->config.on_clock(tracker->config.context, &piece);
    }
}

static void close_window(struct clock_tracker *tracker, int64_t first_bin, int64_t end_bin)
{
    fill_window(tracker, first_bin, end_bin);
    clock_model_estimate(&tracker->model, &tracker->stream, &tracker->window);
    report_clocks(tracker);
    VEC_EXTEND(&tracker->curves, tracker->launches.classes.count);
    size_t kept = 0;
    VEC_EACH (cell, &tracker->launches.cells) {
        if (cell->first_bin < end_bin)
            credit_cell(tracker, cell, end_bin);
        if (cell->first_bin <= cell->last_bin)
            tracker->launches.cells.items[kept++] = *cell;
    }
    tracker->launches.cells.count = kept;
}

static void drop_anchors_before(struct anchor_stream *stream, int64_t t_ns)
{
    size_t old = 0;
    while (old + 1 < stream->anchors.count && stream->anchors.items[old + 1].t_ns < t_ns)
        old++;
    VEC_DROP_FRONT(&stream->anchors, old);
}

/* Returns false if the next window is not complete yet. */
static bool close_next_window(struct clock_tracker *tracker, int64_t ready_bin)
{
    const struct launch_cells *launches = &tracker->launches;
    /* Cells are in the order of their launches' starts, so no later one begins two bins earlier. */
    int64_t first_bin = launches->cells.count ? launches->cells.items[0].first_bin - 1 : ready_bin;
    drop_anchors_before(&tracker->stream, MIN(first_bin, ready_bin) * BIN_NS - MARGIN_NS);
    bool crowded = tracker->window_launches > MAX_WINDOW_LAUNCHES &&
                   ready_bin - first_bin > MARGIN_NS / BIN_NS;
    if (ready_bin - first_bin < WINDOW_BINS && !crowded)
        return false;
    int64_t last_bin = first_bin;
    VEC_EACH (cell, &launches->cells) {
        first_bin = MIN(first_bin, cell->first_bin);
        last_bin = MAX(last_bin, cell->last_bin);
    }
    /* The window starts a period early, for the anchor before the first launch. */
    int64_t lead_bins = tracker->stream.period_ns / BIN_NS;
    close_window(tracker, first_bin - MIN(lead_bins, MARGIN_NS / BIN_NS),
                 MIN(MIN(first_bin + WINDOW_BINS, last_bin + 1), ready_bin));
    return true;
}

int64_t clock_tracker_advance(struct clock_tracker *tracker, int64_t complete_until_ns)
{
    if (complete_until_ns <= 0)
        return complete_until_ns;
    anchors_advance(&tracker->stream, complete_until_ns);
    launch_cells_advance(&tracker->launches, complete_until_ns);
    while (close_next_window(tracker, (complete_until_ns - MARGIN_NS) / BIN_NS))
        tracker->window_launches = 0;
    const struct launch_cells *launches = &tracker->launches;
    return launches->cells.count
               ? MIN((launches->cells.items[0].first_bin - 1) * BIN_NS, complete_until_ns)
               : complete_until_ns;
}

/* A class that ran too seldom can use all launches of its shape, if those have one duration. */
struct reference {
    const duration_curve *curve;
    double unthrottled_s;
};

static void add_losses(struct clock_tracker *tracker, const struct reference *references,
                       double full_mhz)
{
    VEC_EACH (part, &tracker->parts) {
        struct clock_sums *account = &tracker->accounts.items[part->key.account];
        double share = NAN, mhz = part->megacycles / part->seconds;
        if (part->key.class_id != NO_CLASS) {
            struct reference reference = references[part->key.class_id];
            share = lost_share(reference.curve, part->key.band, reference.unthrottled_s, full_mhz);
        }
        account->judged_s += part->seconds;
        if (mhz >= FULL_CLOCK_RATIO * full_mhz)
            continue;
        if (isnan(share))
            account->max_unknown_s += part->seconds * (1 - mhz / full_mhz);
        else
            account->lost_s += part->seconds * share;
    }
}

struct shape_sums {
    duration_curve curve;
    struct jitter jitter;
};

static void add_to_shape(struct shape_sums *shape, const duration_curve *curve,
                         struct jitter jitter)
{
    VEC_EACH (band, curve) {
        struct band *sum = curve_add(&shape->curve, &band->sums);
        sum->visits = MAX(sum->visits, band->visits);
    }
    shape->jitter.sum_of_variances += jitter.sum_of_variances;
    shape->jitter.pairs += jitter.pairs;
}

static struct reference reference_of(const duration_curve *curve, struct jitter jitter,
                                     double full_mhz)
{
    return (struct reference){curve, unthrottled_seconds(curve, jitter, full_mhz)};
}

static void find_losses(struct clock_tracker *tracker, double full_mhz)
{
    size_t class_count = tracker->curves.count, shape_count = tracker->launches.recent.count;
    const struct clock_class *classes = tracker->launches.classes.items;
    struct shape_sums *shapes = new_array(shape_count, sizeof *shapes);
    struct reference *references = new_array(class_count, sizeof *references);
    for (size_t i = 0; i < class_count; i++)
        add_to_shape(&shapes[classes[i].shape], &tracker->curves.items[i], classes[i].jitter);
    for (size_t i = 0; i < class_count; i++) {
        const struct shape_sums *shape = &shapes[classes[i].shape];
        references[i] = reference_of(&tracker->curves.items[i], classes[i].jitter, full_mhz);
        if (isnan(references[i].unthrottled_s))
            references[i] = reference_of(&shape->curve, shape->jitter, full_mhz);
    }
    add_losses(tracker, references, full_mhz);
    for (size_t i = 0; i < shape_count; i++)
        VEC_FREE(&shapes[i].curve);
    free(shapes);
    free(references);
}

const clock_sums_vec *clock_tracker_finish(struct clock_tracker *tracker)
{
    clock_tracker_advance(tracker, INT64_MAX);
    /* A GPU that went from idle straight to its limit never showed its unthrottled clock. */
    if (tracker->stream.full_mhz >= FULL_CLOCK_RATIO * tracker->stream.peak_mhz)
        find_losses(tracker, tracker->stream.full_mhz);
    return &tracker->accounts;
}
