#include "top/json_lines.h"

#include <math.h>

#include "table/json_lines.h"

#define SCHEMA "ergtrace_top"

/* The writer pads each text to the size of its array. */
struct json_row {
    char view[8];
    struct tally tally;
    double joules_low, joules_high, dynamic_joules, watts, share;
    char basis[9];
    char owner[65];
    double work;
    char unit[33];
    double joules_per_unit, joules_per_unit_margin;
    char remark[19];
    double window_seconds, window_joules;
    enum run_state state;
    bool complete;
};

#define MEMBER(name) FIELD(struct json_row, name)

/* clang-format off */
static const struct field members[] = {
    MEMBER(view), FIELD_AS("name", struct json_row, tally.name),
    FIELD_AS("calls", struct json_row, tally.calls),
    FIELD_AS("seconds", struct json_row, tally.seconds),
    FIELD_AS("joules", struct json_row, tally.joules), MEMBER(joules_low), MEMBER(joules_high),
    MEMBER(dynamic_joules), MEMBER(watts), MEMBER(share), MEMBER(basis), MEMBER(owner), MEMBER(work), MEMBER(unit),
    MEMBER(joules_per_unit), MEMBER(joules_per_unit_margin), MEMBER(remark), MEMBER(window_seconds),
    MEMBER(window_joules), ENUM_FIELD(struct json_row, state, run_state_labels), MEMBER(complete),
    {0}};
/* clang-format on */

static void print_row(FILE *out, const struct snapshot *snapshot, struct json_row json,
                      const struct top_row *row)
{
    char *name = row_short_name(row, JSON_LINES_TEXT_BYTES);
    json.tally = row->tally;
    json.tally.name = name;
    json.joules_low = row->joules_low;
    json.joules_high = row->joules_high;
    json.watts = column_number(COLUMN_WATTS, snapshot, row);
    json.share = column_number(COLUMN_SHARE, snapshot, row);
    json.dynamic_joules = row->dynamic_joules;
    json.work = row->work;
    json.joules_per_unit = row->joules_per_unit;
    json.joules_per_unit_margin = row->unit_margin_j;
    SET_TEXT(json.basis, "%s", row->basis);
    SET_TEXT(json.owner, "%s", row->owner);
    SET_TEXT(json.unit, "%s", row->unit);
    SET_TEXT(json.remark, "%s", row->remark);
    int64_t wall_ns = isnan(snapshot->wall_until_s) ? clock_read_ns(CLOCK_REALTIME)
                                                    : s_to_ns(snapshot->wall_until_s);
    json_lines_print_row(out, (struct json_lines_head){SCHEMA, wall_ns, snapshot->host}, members,
                         &json);
    free(name);
}

void top_print_json_lines(FILE *out, const struct snapshot *snapshot, const struct top_view *view,
                          enum run_state state, size_t max_rows)
{
    struct json_row common = {.window_seconds = snapshot->seconds,
                              .window_joules = snapshot->joules,
                              .state = state,
                              .complete = snapshot->complete};
    SET_TEXT(common.view, "%s", top_tabs[view->tab].name);
    struct listing listing = listing_make(view, snapshot);
    for (size_t i = 0; i < MIN(listing.rows.count, max_rows); i++)
        print_row(out, snapshot, common, listing.rows.items[i]);
    if (listing.rows.count > max_rows) {
        struct formatted label;
        struct top_row rest = listing_sum_rest(&listing, snapshot, max_rows, &label);
        rest.tally.name = "(others)"; /* a series keeps its name */
        print_row(out, snapshot, common, &rest);
    }
    listing_free(&listing);
}
