#include "energy/window/launch_classes.h"

#include <math.h>

#include "energy/matrix.h"
#include "energy/window/class_budget.h"

#define MAX_STEADY_SPREAD 0.3    /* interquartile range of the durations, over their median */
#define MIN_STEADY_LAUNCHES 3    /* that ran alone */
#define MAX_SLICED_MISMATCH 0.07 /* of the typical duration, to the mean time in its slices */
#define MAX_STARVATION 16        /* a launch slower than this, after sharing, did more work */
#define BIN_RATIO 4.0            /* of threads or a brief duration, from one class to the next */
#define FINE_BIN_RATIO 1.4F      /* the same for other durations */
#define BRIEF_LAUNCH_S 16e-6     /* shorter durations vary by chance */
#define MAX_TYPICAL_RATIO 2.5F   /* of a duration to the typical one, within a wide class */
#define MAX_CHANGING_SHARE 0.25  /* of a shape's launches; with more changes its sizes alternate */
#define FULL_DEVICE_THREADS (1 << 18) /* more threads add time, not power */
#define LONG_LAUNCH_S 1e-3            /* beyond this, start-up has no effect on the mean power */
#define MIN_COLUMN_SHARE 2e-4         /* of the window's work */
#define MAX_ORDINARY_COLUMNS 100      /* the others are for bursts and for known powers */
#define KNOWN_BIN 0.01 /* in log duration; launches this close share an answer on their power */
/* A pair of neighbours is frequent above this multiple of its count in a random order, plus this
 * many standard deviations of that count. */
#define MIN_PAIR_RATIO 1.5
#define MIN_PAIR_SDS 3.0

uint32_t classes_find(struct classes *classes, struct class_key key, enum unknown_kind kind)
{
    uint32_t class = intern_bytes(&classes->keys, &key, sizeof key);
    if (class == classes->unknowns.count)
        VEC_PUSH(&classes->unknowns, (struct unknown){kind, key.kernel});
    return class;
}

void classes_init(struct classes *classes)
{
    *classes = (struct classes){0};
    classes_find(classes, (struct class_key){NO_KERNEL, .threads_bin = CLASS_IDLE}, UNKNOWN_IDLE);
    classes_find(classes, (struct class_key){NO_KERNEL, .threads_bin = CLASS_OTHERS},
                 UNKNOWN_OTHERS);
    classes_find(classes, (struct class_key){NO_KERNEL, .threads_bin = CLASS_MINOR}, UNKNOWN_WORK);
}

void classes_free(struct classes *classes)
{
    VEC_FREE(&classes->shapes);
    VEC_FREE(&classes->unknowns);
    VEC_FREE(&classes->answers);
    intern_free(&classes->keys);
    intern_free(&classes->asked);
}

static float duration_s(const struct launch *launch)
{
    return (float)ns_to_s(launch->end_ns - launch->start_ns);
}

static void record_durations(struct classes *classes, const struct window *window)
{
    for (const struct launch *launch = window->launches;
         launch < window->launches + window->launch_count; launch++) {
        struct shape_history *history = &classes->shapes.items[launch->shape];
        if (launch->device_share > MIN_SHARE_ALONE && launch->end_ns > launch->start_ns)
            history->alone_s[history->alone_count++ % RECENT_DURATIONS] = duration_s(launch);
    }
}

static bool is_similar(float a_s, float b_s, float ratio)
{
    return a_s < ratio * b_s && b_s < ratio * a_s;
}

static void sum_by_shape(struct classes *classes, const struct window *window)
{
    VEC_EACH (history, &classes->shapes)
        history->sums = (struct shape_sums){0};
    for (const struct launch *launch = window->launches;
         launch < window->launches + window->launch_count; launch++) {
        struct shape_sums *sums = &classes->shapes.items[launch->shape].sums;
        float share_s = launch->device_share * duration_s(launch);
        sums->changes += sums->launches && !is_similar(share_s, sums->last_s, FINE_BIN_RATIO);
        sums->last_s = share_s;
        sums->seconds += share_s;
        sums->launches++;
        sums->preempted += launch->preempted;
    }
}

/* The launches that ran alone may be untypical, as if only the brief ones fit into a slice. */
static bool slices_agree(const struct shape_history *history)
{
    const struct shape_sums *sums = &history->sums;
    double expected_s = (double)history->typical_s * sums->launches;
    return sums->preempted < MIN_STEADY_LAUNCHES ||
           fabs(sums->seconds - expected_s) <= MAX_SLICED_MISMATCH * expected_s;
}

static void update_history(struct shape_history *history, const struct window *window,
                           const struct launch *launch)
{
    double durations_s[RECENT_DURATIONS];
    size_t count = MIN(history->alone_count, RECENT_DURATIONS);
    for (size_t i = 0; i < count; i++)
        durations_s[i] = history->alone_s[i];
    double median_s = vector_quantile(durations_s, count, 0.5);
    history->typical_s = count ? (float)median_s : duration_s(launch) * launch->device_share;
    /* A long group holds more work than a short one, so it was not stretched. */
    history->steady =
        !history->shape.is_group && count >= MIN_STEADY_LAUNCHES && slices_agree(history) &&
        durations_s[count * 3 / 4] - durations_s[count / 4] <= MAX_STEADY_SPREAD * median_s;
    history->occupancy = occupancy_of(&history->shape, window->config->multiprocessors);
    history->typical_hint = hint_from_shape(history->occupancy, history->typical_s);
    history->window_ns = window->end_ns;
    history->last_cell = UINT32_MAX;
}

/* When launches overlap, their watts do not add, but their joules above idle do: a stretched launch
 * spends its usual energy over a longer time. Time-slicing with another process stretches launches
 * too. */
static float height_of(const struct shape_history *history, const struct window *window,
                       const struct launch *launch)
{
    bool stretched = launch->device_share <= MIN_SHARE_ALONE ||
                     (duration_s(launch) > 1.5F * history->typical_s &&
                      window_is_contended(window, launch->start_ns));
    if (history->shape.role != ROLE_WORK || !stretched)
        return 1;
    float height = history->typical_s / duration_s(launch);
    bool plausible = launch->preempted || launch->device_share > MIN_SHARE_ALONE ||
                     height * MAX_STARVATION > launch->device_share;
    return history->steady && plausible ? MIN(1, height) : launch->device_share;
}

static int32_t log_bin(double value, double ratio)
{
    return (int32_t)floor(log(fmax(value, 1e-9)) / log(ratio));
}

/* The work of a serving step changes from step to step, and its power with it. One power for all
 * sizes would leave a difference between steps, which the fit explains by moving energy among their
 * kernels. Sizes that alternate are in every reading alike, so they can share a class. */
static bool has_fine_classes(const struct shape_history *history, float work_s)
{
    return MAX(work_s, history->typical_s) >= BRIEF_LAUNCH_S &&
           history->sums.changes <= MAX_CHANGING_SHARE * history->sums.launches;
}

static int32_t duration_bin(double work_s, bool is_fine)
{
    work_s = fmin(work_s, LONG_LAUNCH_S);
    return is_fine && work_s >= BRIEF_LAUNCH_S ? log_bin(work_s / BRIEF_LAUNCH_S, FINE_BIN_RATIO)
                                               : log_bin(work_s, BIN_RATIO);
}

/* A launch's duration includes a latency that depends on what ran before it, and that costs no
 * energy above idle. For a brief kernel that is much of its duration. */
static float without_latency_jitter(const struct shape_history *history, float seconds)
{
    const float jitter_s = (float)LATENCY_JITTER_S;
    return fabsf(seconds - history->typical_s) <= jitter_s
               ? history->typical_s
               : seconds + (seconds > history->typical_s ? -jitter_s : jitter_s);
}

static const struct known_answer *known_answer(struct classes *classes, const struct window *window,
                                               uint32_t shape, double seconds)
{
    const struct estimator_config *config = window->config;
    int64_t question[] = {shape, llround(log(seconds) / KNOWN_BIN)};
    uint32_t index = intern_bytes(&classes->asked, question, sizeof question);
    if (index == classes->answers.count) {
        struct known_answer answer = {
            config->known_power(config->context, shape, exp((double)question[1] * KNOWN_BIN))};
        struct known_power *power = &answer.power;
        power->known &= isfinite(power->watts) && isfinite(power->sd_w) && power->sd_w >= 0 &&
                        isfinite(power->clock_mhz);
        struct class_key key = {
            classes->shapes.items[shape].shape.kernel, ROLE_WORK, (int32_t)power->target,
            .basis = power->basis == BASIS_BORROWED ? BASIS_BORROWED : BASIS_REPLAYED};
        answer.class = power->known ? classes_find(classes, key, UNKNOWN_WORK) : 0;
        VEC_PUSH(&classes->answers, answer);
    }
    return classes->answers.items[index].power.known ? &classes->answers.items[index] : NULL;
}

static uint32_t cell_of(struct window *window, struct intern *cell_keys, uint32_t class,
                        const struct launch *launch)
{
    uint32_t key[] = {class, launch->account, launch->origin};
    uint32_t cell = intern_bytes(cell_keys, key, sizeof key);
    if (cell == window->cells.count)
        VEC_PUSH(&window->cells, (struct cell){class, launch->account, launch->origin,
                                               .wide_class = class, .column_scale = 1});
    return cell;
}

static uint32_t ordinary_cell(struct classes *classes, struct window *window,
                              struct intern *cell_keys, struct shape_history *history,
                              const struct launch *launch, float work_s)
{
    static const enum unknown_kind kinds[] = {[ROLE_WORK] = UNKNOWN_WORK,
                                              [ROLE_WAITING] = UNKNOWN_WAITING,
                                              [ROLE_PAUSE] = UNKNOWN_PAUSE,
                                              [ROLE_REPLAY] = UNKNOWN_REPLAY};
    const struct shape *shape = &history->shape;
    bool is_fine = has_fine_classes(history, work_s);
    /* A launch near its shape's typical duration joins that class, even across a bin's edge. */
    bool typical = shape->role != ROLE_WORK ||
                   (!shape->is_group && is_similar(work_s, history->typical_s,
                                                   is_fine ? FINE_BIN_RATIO : MAX_TYPICAL_RATIO));
    if (typical && history->last_cell != UINT32_MAX &&
        window->cells.items[history->last_cell].account == launch->account &&
        window->cells.items[history->last_cell].origin == launch->origin)
        return history->last_cell;

    float class_s = typical ? history->typical_s : work_s;
    struct class_key key = {shape->kernel, (int32_t)shape->role};
    if (shape->role == ROLE_REPLAY)
        key.threads_bin = (int32_t)shape->class_tag;
    if (shape->is_group) {
        key.duration_bin = log_bin(fmax(work_s, LONG_LAUNCH_S), FINE_BIN_RATIO);
    } else if (shape->role == ROLE_WORK) {
        key.threads_bin = log_bin((double)MIN(shape->threads, FULL_DEVICE_THREADS), BIN_RATIO);
        key.duration_bin = duration_bin(class_s, is_fine);
    }
    size_t cells_before = window->cells.count;
    uint32_t cell =
        cell_of(window, cell_keys, classes_find(classes, key, kinds[shape->role]), launch);
    if (cell == cells_before && shape->role == ROLE_WORK && !shape->is_group) {
        key.duration_bin = duration_bin(class_s, false);
        window->cells.items[cell].wide_class = classes_find(classes, key, UNKNOWN_WORK);
    }
    if (typical)
        history->last_cell = cell;
    return cell;
}

/* Sets the launch's height and cell, and adds it to the cell's hint. */
static void place_launch(struct classes *classes, struct window *window, struct intern *cell_keys,
                         struct launch *launch)
{
    struct shape_history *history = &classes->shapes.items[launch->shape];
    if (history->window_ns != window->end_ns)
        update_history(history, window, launch);
    launch->height = height_of(history, window, launch);
    launch->is_guessed = !history->steady;
    float alone_s = launch->height * duration_s(launch), work_s = alone_s;
    bool works = history->shape.role == ROLE_WORK && alone_s > 0;
    /* On a shared device, a height below 1 means time in which another process ran. */
    if (works && history->steady && !launch->preempted &&
        !window_is_contended(window, launch->start_ns)) {
        work_s = without_latency_jitter(history, alone_s);
        launch->height = work_s / duration_s(launch);
    }
    struct power_hint hint = work_s == history->typical_s
                                 ? history->typical_hint
                                 : hint_from_shape(history->occupancy, work_s);
    const struct known_answer *answer = works && window->config->known_power
                                            ? known_answer(classes, window, launch->shape, alone_s)
                                            : NULL;
    if (answer)
        hint_set_known(&hint, &answer->power, alone_s);
    launch->cell = answer ? cell_of(window, cell_keys, answer->class, launch)
                          : ordinary_cell(classes, window, cell_keys, history, launch, work_s);
    hint_add(&window->cells.items[launch->cell].hint, &hint, 1);
}

struct class_work {
    uint32_t class;
    double work_s;
    bool reserved; /* a burst, or a known power, which would be lost in the minor column */
};

static int compare_work(const void *left, const void *right)
{
    const struct class_work *a = left, *b = right;
    return a->work_s != b->work_s ? COMPARE(b->work_s, a->work_s) : COMPARE(a->class, b->class);
}

static uint32_t add_column(struct window *window, const struct classes *classes, uint32_t class)
{
    window->column_class[window->column_count] = class;
    window->unknowns[window->column_count] = classes->unknowns.items[class];
    return (uint32_t)window->column_count++;
}

static void choose_columns(const struct classes *classes, struct window *window)
{
    struct intern present = {0};
    VEC(struct class_work) candidates = {0};
    double total_s = 0;
    for (size_t i = 0; i < window->cells.count; i++) {
        uint32_t class = window->cells.items[i].class;
        const struct power_hint *hint = &window->cells.items[i].hint;
        uint32_t index = intern_bytes(&present, &class, sizeof class);
        VEC_EXTEND(&candidates, index + 1);
        candidates.items[index].class = class;
        candidates.items[index].work_s += hint->work_s;
        candidates.items[index].reserved =
            hint->basis != BASIS_NONE || classes->unknowns.items[class].kind == UNKNOWN_REPLAY;
        total_s += hint->work_s;
    }
    VEC_SORT(&candidates, compare_work);

    for (uint32_t class = CLASS_IDLE; class <= CLASS_MINOR; class ++)
        add_column(window, classes, class);
    uint32_t *columns = new_array(candidates.count, sizeof *columns);
    size_t ordinary = window->column_count, reserved = 0;
    VEC_EACH (candidate, &candidates) {
        bool has_column =
            candidate->reserved
                ? reserved < MAX_COLUMNS - MAX_ORDINARY_COLUMNS
                : ordinary < MAX_ORDINARY_COLUMNS &&
                      (candidate->work_s >= MIN_COLUMN_SHARE * total_s ||
                       classes->unknowns.items[candidate->class].kind != UNKNOWN_WORK);
        *(candidate->reserved ? &reserved : &ordinary) += has_column;
        columns[intern_find(&present, &candidate->class, sizeof(uint32_t))] =
            has_column ? add_column(window, classes, candidate->class) : CLASS_MINOR;
    }
    window->reserved_columns = reserved;
    VEC_EACH (cell, &window->cells)
        cell->column = columns[intern_find(&present, &cell->class, sizeof(uint32_t))];
    free(columns);
    VEC_FREE(&candidates);
    intern_free(&present);
}

/* The minor classes share one power, of which each draws a part that depends on its shape. */
static void scale_minor_cells(struct window *window)
{
    struct power_hint minor = {0};
    VEC_EACH (cell, &window->cells)
        if (cell->column == CLASS_MINOR)
            hint_add(&minor, &cell->hint, 1);
    VEC_EACH (cell, &window->cells)
        if (cell->column == CLASS_MINOR)
            cell->column_scale = hint_activity(&cell->hint) / hint_activity(&minor);
}

static uint32_t column_of(const struct window *window, const struct launch *launch)
{
    return window->cells.items[launch->cell].column;
}

/* A kernel may have several places in a loop, each after another neighbour. So a launch is also in
 * a fixed order if its column follows its neighbour's clearly more often than by chance. */
static void mark_frequent_pairs(struct window *window)
{
    size_t columns = window->column_count;
    double *pairs = new_array(columns * columns, sizeof *pairs), launches[MAX_COLUMNS] = {0};
    for (size_t i = 1; i < window->launch_count; i++) {
        const struct launch *launch = &window->launches[i];
        pairs[column_of(window, launch - 1) * columns + column_of(window, launch)]++;
        launches[column_of(window, launch)]++;
    }
    bool *frequent = new_array(columns * columns, sizeof *frequent);
    for (size_t a = 0; a < columns; a++)
        for (size_t b = 0; b < columns; b++) {
            double chance = launches[a] * launches[b] / (double)MAX(window->launch_count, 1);
            frequent[a * columns + b] =
                a != b &&
                pairs[a * columns + b] > MIN_PAIR_RATIO * chance + MIN_PAIR_SDS * sqrt(chance + 1);
        }
    for (size_t i = 1; i < window->launch_count; i++) {
        struct launch *launch = &window->launches[i];
        launch->fixed_order |=
            frequent[column_of(window, launch - 1) * columns + column_of(window, launch)];
    }
    free(frequent);
    free(pairs);
}

static void mark_repeated_pairs(struct window *window)
{
    VEC(uint32_t) last_preceded_by = {0}; /* by class */
    for (struct launch *launch = window->launches; launch < window->launches + window->launch_count;
         launch++) {
        uint32_t class = window->cells.items[launch->cell].class;
        uint32_t preceded_by =
            window->cells.items[launch[launch > window->launches ? -1 : 0].cell].class;
        VEC_EXTEND(&last_preceded_by, (size_t) class + 1);
        launch->fixed_order = preceded_by == last_preceded_by.items[class] && preceded_by != class;
        last_preceded_by.items[class] = preceded_by;
    }
    VEC_FREE(&last_preceded_by);
}

void classes_assign(struct classes *classes, struct window *window)
{
    record_durations(classes, window);
    sum_by_shape(classes, window);
    struct intern cell_keys = {0};
    for (size_t i = 0; i < window->launch_count; i++)
        place_launch(classes, window, &cell_keys, &window->launches[i]);
    intern_free(&cell_keys);
    class_budget_apply(classes->unknowns.items, window);
    choose_columns(classes, window);
    scale_minor_cells(window);
    mark_repeated_pairs(window);
    mark_frequent_pairs(window);
}
