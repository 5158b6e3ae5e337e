#include "import/formats/power_table/reader.h"

#include <ctype.h>
#include <inttypes.h>

#include "base/text.h"
#include "base/units.h"
#include "import/formats/power_table/row_sensors.h"

#define MAX_SENSORS 4096
#define BAD_ROW_SHARE 0.1

struct history {
    int64_t rows, last_ns;
};

struct table {
    const struct table_dialect *dialect;
    struct settings settings;
    struct csv csv;
    string_vec names;
    struct layout layout;
    struct source *source;
    struct row_sensors sensors;
    struct timestamp_reader clock;

    int64_t t_ns; /* of the previous row, or of the last date line */
    bool stamped;
    VEC(struct history) sensor_rows; /* indexed by row_sensors_identify() */
    uint64_t steps_back, step_back_line;
    uint64_t good_rows, bad_rows;
    struct error first_row_error, *error;
};

static bool begins_table(struct csv *csv, void *context)
{
    struct table *table = context;
    string_vec names = {0};
    struct layout layout = {0};
    bool begins =
        table->dialect->begins(csv, &table->settings, &names) && layout_from_names(&layout, &names);
    string_vec_free(begins ? &table->names : &names);
    layout_free(begins ? &table->layout : &layout);
    if (begins) {
        table->names = names;
        table->layout = layout;
    }
    return begins;
}

/* Rejoins a timestamp that contains the separator, such as a space or a comma after its date. */
static void rejoin_time(void *context)
{
    struct table *table = context;
    size_t time = table->layout.of_role[COLUMN_TIME], in_use = csv_cells_in_use(&table->csv);
    if (time == NO_COLUMN || in_use <= table->names.count || table->dialect->ragged)
        return;
    size_t surplus = in_use - table->names.count;
    for (size_t i = 0; i <= surplus; i++)
        if (strchr(csv_cell(&table->csv, time + i), ':') && (i || table->csv.separator == ' ')) {
            csv_join(&table->csv, time, table->csv.separator == ' ' ? surplus : i);
            return;
        }
}

static void refine_layout(struct table *table)
{
    struct first_rows head = first_rows_read(&table->csv, table->names.count, rejoin_time, table);
    layout_refine(&table->layout, &head, table->csv.separator, table->source, table->error);
    first_rows_free(&head);
    struct timestamp_reader clock = layout_clock(&table->layout, table->source);
    if (!table->clock.started)
        table->clock = clock;
    table->clock.mark = clock.mark;
    row_sensors_forget_columns(&table->sensors);
}

static bool reject(struct table *table, struct error *error, size_t column, const char *problem)
{
    const char *name = table->names.items[column];
    return error_set(error, "%s:%" PRIu64 ": %s is '%.60s', which %s", table->source->path,
                     table->csv.line,
                     table->dialect->has_header               ? name
                     : column_named(name).role == COLUMN_TIME ? "the time"
                                                              : "the power",
                     csv_cell(&table->csv, column), problem);
}

static bool is_header_again(const struct table *table)
{
    size_t same = 0;
    for (size_t i = 0; i < table->names.count; i++)
        same += csv_names_match(csv_cell(&table->csv, i), table->names.items[i]);
    return same == table->names.count;
}

static bool has_reading(const struct table *table)
{
    for (size_t i = 0; i < table->names.count; i++) {
        const char *cell = csv_cell(&table->csv, i);
        if (column_is_energy(&table->layout.columns.items[i]) &&
            isdigit((unsigned char)cell[*cell == '-' || *cell == '+']))
            return true;
    }
    return false;
}

static bool has_digit(const struct csv *csv)
{
    for (size_t i = 0; i < csv->text.count; i++)
        if (isdigit((unsigned char)csv->text.items[i]))
            return true;
    return false;
}

/* Parses a line that holds only a time. Tools that print none are often run in a loop after
 * `date`. */
static bool parse_date_line(struct table *table)
{
    size_t in_use = csv_cells_in_use(&table->csv);
    if (table->layout.of_role[COLUMN_TIME] != NO_COLUMN || table->settings.interval_ns ||
        (in_use > 1 && table->csv.separator != ' '))
        return false;
    char text[80] = "";
    for (size_t i = 0; i < in_use; i++)
        snprintf(text + strlen(text), sizeof text - strlen(text), "%s%s", i ? " " : "",
                 csv_cell(&table->csv, i));
    struct timestamp_reader clock = table->clock;
    int64_t t_ns;
    const char *problem = timestamp_read(&clock, text, &t_ns);
    if (problem && clock.ambiguous && strchr(text, ':'))
        error_set(table->error, "%s:%" PRIu64 ": '%s' %s", table->source->path, table->csv.line,
                  text, problem);
    if (problem || clock.base == BASE_RELATIVE)
        return false;
    table->clock = clock;
    table->t_ns = t_ns;
    table->layout.interleave.next = 0;
    return table->stamped = true;
}

static bool read_time(struct table *table, int64_t *t_ns, struct error *row_error)
{
    size_t time = table->layout.of_role[COLUMN_TIME], date = table->layout.of_role[COLUMN_DATE];
    *t_ns = table->t_ns;
    if (time == NO_COLUMN)
        return table->stamped || table->settings.interval_ns ||
               error_set(table->error,
                         "%s has no times; say how far apart its rows are with --interval, such as "
                         "--interval 1s, or log it again with them (for dmon, -o DT)",
                         table->source->path);
    char text[128];
    const char *cell = csv_cell(&table->csv, time);
    const char *colon = strchr(cell, ':');
    bool needs_date = date != NO_COLUMN && colon && colon - cell <= 2;
    snprintf(text, sizeof text, "%s%s%s", needs_date ? csv_cell(&table->csv, date) : "",
             needs_date ? " " : "", cell);
    const char *problem = timestamp_read(&table->clock, text, t_ns);
    return !problem || reject(table, table->clock.ambiguous ? table->error : row_error,
                              needs_date && table->clock.ambiguous ? date : time, problem);
}

/* Converts a cell to the channel's unit. A negative value means no reading, as it does for
 * meters. */
static const char *parse_reading(const struct table *table, size_t position, int64_t *value)
{
    const struct column *column = &table->layout.columns.items[position];
    const char *cell = csv_cell(&table->csv, position), *unit_text;
    bool scaled = column->role == COLUMN_LIMIT || column->channel <= CHANNEL_MEMORY_AVERAGE_MW;
    long double number;
    *value = -1;
    if (csv_means_missing(cell))
        return NULL;
    if (column->channel == CHANNEL_THROTTLE_BITS) {
        *value = strtoll(cell, NULL, 0);
        return NULL;
    }
    bool ambiguous = table->layout.mark == MARK_UNKNOWN && column->unit && column->unit < 1;
    const char *problem = number_parse_real(cell, ambiguous ? MARK_AMBIGUOUS : table->layout.mark,
                                            &number, &unit_text);
    if (problem)
        return problem;
    double unit = !scaled        ? 1
                  : *unit_text   ? column_unit(unit_text, column->channel)
                  : column->unit ? column->unit
                                 : 1;
    if (!unit)
        return "is not a number with a unit that ergtrace knows";
    return number_round(number * unit * (scaled ? 1000 : 1), value)
               ? NULL
               : "is too large; is the unit right?";
}

/* A reading from the driver's buffer is older than the row that `ergtrace monitor` put it in. */
static int64_t time_of_reading(const struct table *table, size_t position, int64_t row_ns)
{
    const struct layout *layout = &table->layout;
    long double own_s, elapsed_s;
    const char *unit;
    if (position + 1 == layout->columns.count ||
        layout->columns.items[position + 1].role != COLUMN_BUFFER_TIME ||
        number_parse_real(csv_cell(&table->csv, position + 1), layout->mark, &own_s, &unit) ||
        number_parse_real(csv_cell(&table->csv, layout->of_role[COLUMN_ELAPSED]), layout->mark,
                          &elapsed_s, &unit))
        return row_ns;
    int64_t t_ns;
    return number_round(row_ns + (own_s - elapsed_s) * NS_PER_S, &t_ns) ? t_ns : row_ns;
}

static bool read_readings(struct table *table, int64_t t_ns, size_t slot, uint32_t row,
                          struct error *row_error)
{
    for (size_t i = 0; i < table->names.count; i++) {
        const struct column *column = &table->layout.columns.items[i];
        int64_t value;
        const char *problem =
            column->role > COLUMN_ROLE_COUNT ? parse_reading(table, i, &value) : "";
        if (problem && column_is_energy(column))
            reject(table, strstr(problem, "--decimal") ? table->error : row_error, i, problem);
        if (problem || (value < 0 && !column_is_energy(column)))
            continue;
        uint32_t sensor =
            row_sensors_of(&table->sensors, &table->layout, &table->csv, slot, row, i);
        struct sensor_info *info = &table->source->sensors.items[sensor].info;
        if (column->role == COLUMN_LIMIT)
            info->limit_w = MAX(info->limit_w, (double)value / 1e3);
        else if (value >= 0)
            source_add_sample(table->source, sensor, column->channel,
                              (struct sample){time_of_reading(table, i, t_ns), value});
    }
    return !error_is_set(row_error);
}

static bool is_cut_off(const struct table *table)
{
    const struct csv *csv = &table->csv;
    const char *last = csv_cell(csv, table->names.count - 1);
    bool shortened = table->layout.last_suffix_length && !csv_means_missing(last) &&
                     strlen(last + strspn(last, "0123456789")) < table->layout.last_suffix_length;
    return csv->unfinished_line && (csv->starts.count < table->names.count || shortened ||
                                    csv->open_quote || csv->stream->truncated);
}

/* Counts rows that go back in time for their sensor. If the log has no times, derives one from
 * --interval. */
static bool order_row(struct table *table, uint32_t row, int64_t *t_ns)
{
    VEC_EXTEND(&table->sensor_rows, (size_t)row + 1);
    struct history *history = &table->sensor_rows.items[row];
    if (table->layout.of_role[COLUMN_TIME] == NO_COLUMN && !table->stamped &&
        !number_round((long double)history->rows * table->settings.interval_ns, t_ns))
        return error_set(table->error, "--interval is too long for %s", table->source->path);
    if (history->rows && *t_ns < history->last_ns && !table->steps_back++)
        table->step_back_line = table->csv.line;
    *history = (struct history){history->rows + 1, *t_ns};
    return true;
}

static bool read_data(struct table *table, struct error *row_error)
{
    const struct csv *csv = &table->csv;
    size_t width = table->names.count;
    int64_t t_ns;
    if ((csv_cells_in_use(csv) > width && !table->dialect->ragged) || csv->starts.count < width)
        return error_set(
            row_error, "%s:%" PRIu64 ": %zu cells where the table has %zu%s", table->source->path,
            csv->line, csv->starts.count, width,
            csv->separator == ',' && csv->starts.count > width
                ? "; numbers with decimal commas need quotes, or semicolons between them"
                : "");
    if (!read_time(table, &t_ns, row_error))
        return false;
    size_t slot =
        interleave_next_slot(&table->layout.interleave, table->good_rows ? t_ns - table->t_ns : 0);
    uint32_t row = row_sensors_identify(&table->sensors, &table->layout, csv, slot);
    if (row >= MAX_SENSORS)
        return error_set(
            table->error,
            "%s seems to name thousands of sensors; say what its columns are with --columns",
            table->source->path);
    table->t_ns = t_ns;
    return order_row(table, row, &t_ns) && read_readings(table, t_ns, slot, row, row_error);
}

/* Consumes blank rows, comments, units, date lines and headers, and returns false for a data row. A
 * different header starts a new table. */
static bool skip_non_data_row(struct table *table)
{
    struct csv *csv = &table->csv;
    if (!csv_cells_in_use(csv) ||
        (table->dialect->parse_other && table->dialect->parse_other(table->source, csv)) ||
        parse_date_line(table))
        return true;
    if (csv_cell(csv, 0)[0] == '#' && csv->separator == ' ')
        return true;
    if (has_reading(table) && csv_cell(csv, 0)[0] != '#')
        return false;
    bool again = is_header_again(table);
    if (again)
        table->layout.interleave.next = 0;
    bool another = !again && table->dialect->has_header && table->good_rows &&
                   csv->starts.count > 1 && begins_table(csv, table);
    if (another)
        refine_layout(table);
    return again || another || csv_cell(csv, 0)[0] == '#' || (!table->good_rows && !has_digit(csv));
}

static void read_rows(struct table *table)
{
    struct csv *csv = &table->csv;
    while (!error_is_set(table->error) && csv_read_row(csv) &&
           csv_check_row_end(csv, table->error)) {
        rejoin_time(table);
        if (skip_non_data_row(table))
            continue;
        struct error row_error;
        row_error.message[0] = '\0';
        if (is_cut_off(table))
            import_note(table->source->session, "the import skipped the cut-off last line of %s",
                        table->source->path);
        else if (read_data(table, &row_error))
            table->good_rows++;
        else
            table->bad_rows++;
        if (error_is_set(&row_error))
            error_set(&table->first_row_error, "%s", row_error.message);
    }
}

static void report_problems(struct table *table)
{
    struct source *source = table->source;
    if (table->bad_rows && (!table->good_rows ||
                            (double)table->bad_rows > 3 + BAD_ROW_SHARE * (double)table->good_rows))
        error_set(table->error, "%s", table->first_row_error.message);
    else if (table->bad_rows)
        import_note(source->session, "the import skipped %s of %s rows, the first at %s",
                    format_count(table->bad_rows).text,
                    format_count(table->bad_rows + table->good_rows).text,
                    table->first_row_error.message);
    /* If over a quarter of the rows step back, the log is just sorted by another column. */
    if (table->steps_back && table->steps_back * 4 < table->good_rows)
        import_note(source->session,
                    "%s:%" PRIu64
                    ": time runs backwards here, and the rows were sorted; if that is the end of "
                    "summer time, give --timezone, and if another run begins, split the file",
                    source->path, table->step_back_line);
    if (table->clock.assumed_seconds)
        import_note(
            source->session,
            "the times of %s have no unit, and were read as seconds; --columns gives another",
            source->path);
    source->base = table->clock.base;
}

bool power_table_read(const struct table_dialect *dialect, struct import_session *session,
                      struct stream *stream, struct error *error)
{
    struct table table = {
        dialect, settings_for(session->given, stream->path), {stream}, .error = error};
    bool ours = csv_find(&table.csv, begins_table, &table);
    if (ours) {
        table.source = table.sensors.source = import_add_source(session, stream->path);
        table.source->polled = true;
        if (!table.settings.date_order)
            table.source->settings.date_order = dialect->date_order;
        struct csv_position rows = dialect->has_header ? csv_tell(&table.csv) : table.csv.found;
        csv_seek(&table.csv, rows);
        refine_layout(&table);
        csv_seek(&table.csv, (struct csv_position){stream->origin, 0});
        while (table.csv.next_line < rows.line && csv_read_row(&table.csv))
            parse_date_line(&table);
        read_rows(&table);
        report_problems(&table);
    }
    csv_free(&table.csv);
    string_vec_free(&table.names);
    layout_free(&table.layout);
    row_sensors_free(&table.sensors);
    VEC_FREE(&table.sensor_rows);
    return ours;
}

void power_table_explain(struct stream *stream, struct error *error)
{
    struct csv csv = {stream, .separator = '\n'};
    stream_rewind(stream);
    while (csv_read_row(&csv) && !csv_cells_in_use(&csv)) {
    }
    if (!csv_cells_in_use(&csv))
        error_set(error, "%s is empty", stream->path);
    error_set(error,
              "%s is in no format that ergtrace reads, or has no column of power: it begins "
              "'%.120s'. If it is a table, name its columns, as in --columns "
              "timestamp,index,power.draw; see `ergtrace import --help`",
              stream->path, csv_cell(&csv, 0));
    csv_free(&csv);
}
