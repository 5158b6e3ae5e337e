#include "import/formats/power_table/layout.h"

#include <math.h>

#include "base/text.h"

static bool is_other(const struct column *column)
{
    return column->scope && text_equal(column->scope, SCOPE_OTHER);
}

static bool same_sensor(const struct column *a, const struct column *b)
{
    return text_equal(a->scope ? a->scope : SCOPE_BOARD, b->scope ? b->scope : SCOPE_BOARD) &&
           a->index == b->index && text_equal(a->label, b->label);
}

static bool has_channel(const struct layout *layout, const struct column *like,
                        enum channel channel, bool qualified_only)
{
    VEC_EACH (column, &layout->columns)
        if (column != like && column->role == COLUMN_READING && column->channel == channel &&
            same_sensor(column, like) && (qualified_only ? !column->unqualified : column < like))
            return true;
    return false;
}

static bool has_energy(const struct layout *layout, const struct column *like)
{
    VEC_EACH (column, &layout->columns)
        if (column_is_energy(column) && (like ? same_sensor(column, like) : !is_other(column)))
            return true;
    return false;
}

/* power.draw is the instant value on some boards and the average on others, so it gets whichever of
 * the two channels the log does not have. */
static void choose_readings(struct layout *layout)
{
    VEC_EACH (column, &layout->columns) {
        if (column->role == COLUMN_READING && column->channel == CHANNEL_ENERGY_MJ && !column->unit)
            column->role = COLUMN_NONE;
        if (column->unqualified && has_channel(layout, column, CHANNEL_INSTANT_MW, true))
            column->channel = CHANNEL_AVERAGE_MW;
    }
    VEC_EACH (column, &layout->columns) {
        if (column->role == COLUMN_READING &&
            (has_channel(layout, column, column->channel, false) ||
             (column->unqualified && has_channel(layout, column, column->channel, true))))
            column->role = COLUMN_NONE;
        if (column_is_energy(column) && is_other(column) && !has_energy(layout, NULL))
            *column = (struct column){COLUMN_READING, column->channel, true, column->unit,
                                      .index = INDEX_UNKNOWN};
    }
    VEC_EACH (column, &layout->columns)
        if (column->role > COLUMN_ROLE_COUNT && !has_energy(layout, column))
            column->role = COLUMN_NONE;
}

static void choose_time(size_t *of_role)
{
    if (of_role[COLUMN_TIME] == NO_COLUMN) {
        of_role[COLUMN_TIME] =
            of_role[COLUMN_DATE] != NO_COLUMN ? of_role[COLUMN_DATE] : of_role[COLUMN_ELAPSED];
        of_role[COLUMN_DATE] = NO_COLUMN;
    }
}

bool layout_from_names(struct layout *layout, const string_vec *names)
{
    *layout = (struct layout){.interleave = {.count = 1}};
    VEC_EACH (name, names)
        VEC_PUSH(&layout->columns, column_named(*name));
    for (size_t role = 0; role < COLUMN_ROLE_COUNT; role++)
        layout->of_role[role] = NO_COLUMN;
    for (size_t i = names->count; i-- > 0;)
        if (layout->columns.items[i].role < COLUMN_ROLE_COUNT)
            layout->of_role[layout->columns.items[i].role] = i;
    choose_time(layout->of_role);
    choose_readings(layout);
    return has_energy(layout, NULL);
}

static enum decimal_mark find_mark(const struct layout *layout, const struct first_rows *head,
                                   int separator)
{
    size_t votes[MARK_COMMA + 1] = {0};
    bool any_comma = false, any_whole = false;
    for (size_t i = 0; i < head->cells.count; i++) {
        const struct column *column = &layout->columns.items[i % head->width];
        const char *cell = head->cells.items[i];
        if (column->role > COLUMN_ROLE_COUNT || !cell[strspn(cell, "0123456789.,")]) {
            votes[number_shows_mark(cell)]++;
            any_comma |= strchr(cell, ',') != NULL;
        }
        any_whole |= column_is_energy(column) && !csv_means_missing(cell) && !strpbrk(cell, ".,");
    }
    if (votes[MARK_POINT] || votes[MARK_COMMA])
        return votes[MARK_POINT] >= votes[MARK_COMMA] ? MARK_POINT : MARK_COMMA;
    /* Beside integers such as 987, 1.143 more likely has a thousands separator than decimals. */
    if (any_whole || (separator == ';' && !any_comma))
        return MARK_AMBIGUOUS;
    return separator == ';' ? MARK_COMMA : MARK_UNKNOWN;
}

/* Picks the first index column that varies, since a script that queries each GPU separately gets
 * index 0 from each. A column that never repeats is a row number. */
static void choose_index(struct layout *layout, const struct first_rows *head)
{
    size_t *chosen = &layout->of_role[COLUMN_INDEX], rows = first_rows_count(head);
    bool varies = false;
    *chosen = NO_COLUMN;
    for (size_t i = 0; i < layout->columns.count && !varies; i++) {
        size_t distinct =
            layout->columns.items[i].role == COLUMN_INDEX ? first_rows_distinct(head, i) : SIZE_MAX;
        if (distinct == SIZE_MAX || (rows > 2 && distinct == rows) || distinct > 64)
            continue;
        varies = distinct > 1;
        *chosen = varies || *chosen == NO_COLUMN ? i : *chosen;
    }
}

/* Looks for a time column with an unknown name. A count of bytes can look like Unix time, so a
 * plain number qualifies only if it is in the first column and rises. */
static void find_time(struct layout *layout, const struct first_rows *head)
{
    for (size_t i = 0;
         first_rows_count(head) && layout->of_role[COLUMN_TIME] == NO_COLUMN && i < head->width;
         i++) {
        const char *first = first_rows_cell(head, 0, i);
        if (!layout->columns.items[i].role && timestamp_is_unmistakable(first) &&
            first_rows_changes(head, i) &&
            (strchr(first, ':') || (i == 0 && first_rows_rises(head, i, 1, layout->mark)))) {
            layout->columns.items[i] = (struct column){COLUMN_TIME};
            layout->of_role[COLUMN_TIME] = i;
        }
    }
}

static size_t sensors_per_cycle(const struct layout *layout, const struct first_rows *head)
{
    size_t count = 1;
    for (size_t role = COLUMN_INDEX; role <= layout_last_identity(layout); role++)
        if (layout->of_role[role] != NO_COLUMN)
            count = MAX(count, first_rows_distinct(head, layout->of_role[role]));
    return count;
}

static bool names_its_gpus(const struct layout *layout)
{
    bool named =
        layout->of_role[COLUMN_INDEX] != NO_COLUMN || layout->of_role[COLUMN_UUID] != NO_COLUMN ||
        layout->of_role[COLUMN_PCI] != NO_COLUMN || layout->of_role[COLUMN_DOMAIN] != NO_COLUMN;
    bool has_gpu = false;
    VEC_EACH (column, &layout->columns)
        has_gpu |= column_is_energy(column) && column->index == INDEX_UNKNOWN &&
                   (!column->scope || text_equal(column->scope, SCOPE_BOARD));
    return named || !has_gpu;
}

struct timestamp_reader layout_clock(const struct layout *layout, const struct source *source)
{
    size_t time = layout->of_role[COLUMN_TIME];
    return (struct timestamp_reader){
        &source->settings.zone, source->settings.date_order, layout->mark,
        .unit_s = time == NO_COLUMN ? 0 : layout->columns.items[time].unit};
}

static struct gpu_interleave interleave_by_time(const struct layout *layout,
                                                const struct first_rows *head,
                                                const struct source *source)
{
    struct timestamp_reader clock = layout_clock(layout, source);
    int64_t *times_ns = new_array(first_rows_count(head), sizeof *times_ns);
    size_t count = 0, time = layout->of_role[COLUMN_TIME];
    for (size_t row = 0; time != NO_COLUMN && row < first_rows_count(head); row++)
        count += !timestamp_read(&clock, first_rows_cell(head, row, time), &times_ns[count]);
    struct gpu_interleave interleave = interleave_from_times(times_ns, count);
    free(times_ns);
    return interleave;
}

static size_t interleave_by_power(const struct layout *layout, const struct first_rows *head)
{
    size_t power = 0, rows = first_rows_count(head);
    while (power + 1 < layout->columns.count && !column_is_energy(&layout->columns.items[power]))
        power++;
    double *watts = new_array(rows, sizeof *watts);
    for (size_t row = 0; row < rows; row++) {
        long double value = 0;
        const char *unit;
        number_parse_real(first_rows_cell(head, row, power), layout->mark, &value, &unit);
        watts[row] = (double)fminl(value, 1e18);
    }
    size_t count = interleave_from_power(watts, rows);
    free(watts);
    return count;
}

/* Detects duplicated rows, which come in bursts just as interleaved GPUs do. */
static bool rows_repeat(const struct first_rows *head)
{
    size_t repeats = 0, rows = first_rows_count(head);
    for (size_t row = 1; row < rows; row++) {
        bool same = true;
        for (size_t column = 0; column < head->width; column++)
            same &= text_equal(first_rows_cell(head, row, column),
                               first_rows_cell(head, row - 1, column));
        repeats += same;
    }
    return rows && repeats * 2 + 1 >= rows;
}

static bool choose_interleave(struct layout *layout, const struct first_rows *head,
                              struct source *source, struct error *error)
{
    struct gpu_interleave found = interleave_by_time(layout, head, source);
    size_t given = source->settings.gpus, suggested = interleave_by_power(layout, head);
    if (given) {
        layout->interleave = found.count == given ? found : (struct gpu_interleave){.count = given};
    } else if (found.count > 1 && (found.may_be_rounding || rows_repeat(head))) {
        return error_set(
            error,
            "%s has %zu rows to each time, and no column says whether they are of as many GPUs; "
            "give --gpus %zu if so, or else --gpus 1",
            source->path, found.count, found.count);
    } else if (found.count > 1) {
        layout->interleave = found;
        import_note(
            source->session,
            "%s names no GPU, but its rows come %zu at a time, so they were read as %zu GPUs; "
            "--gpus says otherwise",
            source->path, found.count, found.count);
    } else if (suggested > 1 && !layout->model_identifies_gpu) {
        import_note(
            source->session,
            "%s was read as one GPU, but its readings look like %zu that take turns; if they are, "
            "give --gpus %zu",
            source->path, suggested, suggested);
    }
    return true;
}

/* Drops an energy column that does not rise: it holds joules per interval, and is not a counter. */
static bool check_counters(struct layout *layout, const struct first_rows *head,
                           const struct source *source, struct error *error)
{
    size_t stride = MAX(sensors_per_cycle(layout, head), layout->interleave.count);
    bool by_domain = layout->of_role[COLUMN_DOMAIN] != NO_COLUMN;
    for (size_t i = 0; i < layout->columns.count; i++) {
        struct column *column = &layout->columns.items[i];
        if (column_is_energy(column) && column->channel == CHANNEL_ENERGY_MJ && !by_domain &&
            first_rows_changes(head, i) && !first_rows_rises(head, i, stride, layout->mark) &&
            (stride == 1 || has_channel(layout, column, CHANNEL_INSTANT_MW, false)))
            column->role = COLUMN_NONE;
    }
    return has_energy(layout, NULL) ||
           error_set(error,
                     "%s has no power, and its energy falls as well as rises, so it is no counter",
                     source->path);
}

bool layout_refine(struct layout *layout, const struct first_rows *head, int separator,
                   struct source *source, struct error *error)
{
    size_t model = layout->of_role[COLUMN_MODEL], last = layout->columns.count - 1;
    layout->mark =
        source->settings.mark ? source->settings.mark : find_mark(layout, head, separator);
    layout->last_suffix_length =
        layout->columns.items[last].role ? first_rows_suffix_length(head, last) : 0;
    find_time(layout, head);
    choose_index(layout, head);
    /* A name that seldom changes labels a phase, not a GPU. */
    layout->model_identifies_gpu =
        model != NO_COLUMN && first_rows_changes(head, model) * 8 > first_rows_count(head);
    return (names_its_gpus(layout) || choose_interleave(layout, head, source, error)) &&
           check_counters(layout, head, source, error);
}

void layout_free(struct layout *layout)
{
    VEC_FREE(&layout->columns);
}
