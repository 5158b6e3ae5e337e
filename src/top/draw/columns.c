#include "top/draw/columns.h"

#include <math.h>

#include "symbol/kernel_names.h"
#include "table/text_table.h"

#define MAX_LABEL_WIDTH 22 /* of an owner or a unit */

const struct column_info top_columns[COLUMN_COUNT] = {
    [COLUMN_NAME] = {"name", 0, 0, 0, .left = true, .sorts = true},
    [COLUMN_OWNER] = {"", 0, 6, 6, .left = true},
    [COLUMN_CALLS] = {"calls", 6, 9, 9, .sorts = true},
    [COLUMN_TIME] = {"time", 7, 10, 11, .sorts = true},
    [COLUMN_ENERGY] = {"energy", 7, 1, 6, .sorts = true},
    [COLUMN_INTERVAL] = {"", 6, 1, 6, .left = true},
    [COLUMN_SHARE] = {"share", 5, 3, 10},
    [COLUMN_WATTS] = {"watts", 6, 2, 8},
    [COLUMN_DYNAMIC] = {"above idle", 7, 5, 5},
    [COLUMN_DYNAMIC_INTERVAL] = {"", 6, 5, 5, .left = true},
    [COLUMN_BUSY] = {"busy", 6, 11, 13, .sorts = true},
    [COLUMN_WORK] = {"work", 6, 12, 7, .sorts = true},
    [COLUMN_EACH] = {"each", 7, 7, 1, .sorts = true},
    [COLUMN_EACH_INTERVAL] = {"", 6, 7, 1, .left = true},
    [COLUMN_UNIT] = {"unit", 0, 12, 2, .left = true},
    [COLUMN_LATENCY] = {"latency", 7, 13, 13, .sorts = true},
    [COLUMN_FIRST_TOKEN] = {"TTFT", 7, 14, 14, .sorts = true},
    [COLUMN_REMARK] = {"", 0, 4, 3, .left = true},
    [COLUMN_TREND] = {"trend", TREND_LENGTH + 1, 8, 5, .left = true},
};

double column_number(enum column column, const struct snapshot *snapshot, const struct top_row *row)
{
    switch (column) {
    case COLUMN_CALLS:
        return row->tally.calls;
    case COLUMN_TIME:
        return row->tally.seconds;
    case COLUMN_ENERGY:
        return row->tally.joules;
    case COLUMN_SHARE:
        return row->tally.joules / snapshot->joules;
    case COLUMN_WATTS:
        return row->tally.joules / snapshot->seconds;
    case COLUMN_DYNAMIC:
        return row->dynamic_joules;
    case COLUMN_BUSY:
        return row->busy_watts;
    case COLUMN_WORK:
        return row->work;
    case COLUMN_EACH:
        return row->joules_per_unit;
    case COLUMN_LATENCY:
        return row->latency_s;
    case COLUMN_FIRST_TOKEN:
        return row->time_to_first_token_s;
    default:
        return NAN;
    }
}

static struct formatted label_text(const char *label)
{
    struct formatted out;
    char *printable = text_printable(label);
    for (size_t width = MAX_LABEL_WIDTH;
         width == MAX_LABEL_WIDTH || strlen(printable) >= sizeof out.text; width--)
        text_truncate(printable, width, 0);
    SET_TEXT(out.text, "%s", printable);
    free(printable);
    return out;
}

static struct formatted interval_text(const struct top_row *row, double value, double margin)
{
    struct formatted out = {""};
    if (isnan(value))
        return out;
    if (text_equal(row->basis, "split") && text_equal(row->kind, "job") && margin > 0)
        SET_TEXT(out.text, "+- %s ~", format_margin(margin, value).text);
    else if (text_equal(row->basis, "split"))
        SET_TEXT(out.text, "~%s%s", *row->group ? " " : "", row->group);
    else if (margin > 0)
        SET_TEXT(out.text, "+- %s%s", format_margin(margin, value).text,
                 text_equal(row->basis, "borrowed") ? " borrowed" : "");
    return out;
}

struct formatted column_text(enum column column, const struct snapshot *snapshot,
                             const struct top_row *row)
{
    double value = column_number(column, snapshot, row), joules = row->tally.joules;
    value = isfinite(value) ? value : NAN;
    struct formatted out = {""};
    switch (column) {
    case COLUMN_OWNER:
        return label_text(row->owner);
    case COLUMN_UNIT:
        return label_text(row->unit);
    case COLUMN_REMARK:
        return label_text(row->remark);
    case COLUMN_INTERVAL:
        return interval_text(row, joules,
                             fmax(joules - row->joules_low, row->joules_high - joules));
    case COLUMN_DYNAMIC_INTERVAL:
        return interval_text(row, row->dynamic_joules, row->dynamic_margin_j);
    case COLUMN_EACH_INTERVAL:
        return interval_text(row, row->joules_per_unit, row->unit_margin_j);
    case COLUMN_SHARE:
        if (!isnan(value))
            SET_TEXT(out.text, "%.1f%%", 100 * value);
        return out;
    case COLUMN_WORK:
        if (isnan(value) || (value >= 0 && value < 1e9 && value == floor(value)))
            return format_in_unit(value, UNIT_COUNT);
        SET_TEXT(out.text, "%.3g", value);
        return out;
    case COLUMN_CALLS:
        return format_in_unit(value, UNIT_COUNT);
    case COLUMN_ENERGY:
    case COLUMN_DYNAMIC:
    case COLUMN_EACH:
        return format_si(value, "J");
    case COLUMN_WATTS:
    case COLUMN_BUSY:
        return format_si(value, "W");
    default:
        return format_seconds(value);
    }
}

char *row_short_name(const struct top_row *row, int width)
{
    if (!*row->tally.name)
        return copy_string("[unnamed]");
    width = MAX(width, 6);
    if (text_equal(row->kind, "kernel") || text_equal(row->kind, "communication") ||
        text_equal(row->kind, "host_kernel"))
        return name_shorten(row->tally.name, (unsigned)width);
    char *name = text_printable(row->tally.name);
    text_truncate(name, (size_t)width, (size_t)width / 2);
    return name;
}
