/* `--by request` and `--by tenant`. */
#include "report/serving/request_rows.h"
#include "report/serving/serving_build.h"
#include "report/view.h"

#define DEFAULT_ROWS 20
#define NAME_WIDTH 28
#define TENANT_WIDTH 16

static void prepare_table(struct profile *profile, const struct table_type *type,
                          const struct view_request *request)
{
    if (profile->run.running && !profile->requests)
        serving_build(profile, request->recording, request->options);
    struct request_rows_options options = {request->recording, request->options,
                                           request->include_idle};
    if (!request_rows_add(profile, type, options, request->error))
        return;
    if (profile_table(profile, type).row_count)
        DIAGNOSE(&profile->notes, request_shares_modelled);
    else
        DIAGNOSE(&profile->notes, no_requests);
}

static void prepare_requests(struct profile *profile, const struct view_request *request)
{
    prepare_table(profile, &request_table, request);
}

static void prepare_tenants(struct profile *profile, const struct view_request *request)
{
    prepare_table(profile, &tenant_table, request);
}

static void write_interval(struct text_table *table, const void *item)
{
    const struct request_row *row = item;
    bool known = row->joules_high > 0;
    grid_cell(&table->grid, "%s%s", known ? "+- " : "",
              known ? format_interval(row->tally.joules, row->joules_low, row->joules_high).text
                    : "");
}

static void write_remark(struct text_table *table, const void *item)
{
    const struct request_row *row = item;
    bool failed = text_equal(row->status, "failed") && table->columns == request_table.columns;
    grid_cell(&table->grid, "%s", !row->complete ? "(incomplete)" : failed ? "(failed)" : "");
}

/* clang-format off */
static const struct text_column request_layout[] = {
    {"name", "request", .width = NAME_WIDTH}, {"tenant", .width = TENANT_WIDTH}, {"joules"},
    {.write = write_interval, .left = true}, {"prefill_joules"}, {"decode_joules"},
    {"input_tokens"}, {"output_tokens"}, {"latency_s"}, {"time_to_first_token_s"},
    {.write = write_remark, .left = true}, {0}};
static const struct text_column tenant_layout[] = {
    {"name", "tenant", .width = NAME_WIDTH}, {"calls", "requests"}, {"joules"},
    {.write = write_interval, .left = true}, SHARE_COLUMN, {"prefill_joules"}, {"decode_joules"},
    {"input_tokens"}, {"output_tokens"}, {"joules_per_output_token"},
    {.write = write_remark, .left = true}, {0}};
/* clang-format on */

/* The largest rows, one for all the others, and the rows in brackets. */
struct shown_rows {
    struct table all;
    size_t largest, served;
    struct request_row others;
};

static const void *make_shown_row(const void *source, size_t index)
{
    const struct shown_rows *shown = source;
    if (index < shown->largest || shown->largest == shown->served)
        return table_row(&shown->all, index);
    return index == shown->largest
               ? &shown->others
               : table_row(&shown->all, shown->served + index - shown->largest - 1);
}

static void print_table(FILE *out, const struct profile *profile, const struct table_type *type,
                        const struct text_column *layout, size_t max_rows)
{
    struct shown_rows shown = {profile_table(profile, type),
                               max_rows == SIZE_MAX ? DEFAULT_ROWS : max_rows,
                               .others = request_row_blank()};
    for (; shown.served < shown.all.row_count; shown.served++) {
        const struct request_row *row = table_row(&shown.all, shown.served);
        if (!request_row_is_served(row))
            break;
        if (shown.served >= shown.largest)
            fields_add(request_sum_fields, &shown.others, row, 1);
    }
    shown.largest = MIN(shown.largest, shown.served);
    size_t hidden = shown.served - shown.largest;
    char *name = new_string("(%s more)", format_count(hidden).text);
    shown.others.tally.name = name;
    text_table_stream(&(struct text_table){type->columns, layout, profile->run.joules},
                      &(struct table){.rows = &shown,
                                      .row_count = shown.all.row_count - hidden + (hidden > 0),
                                      .make_row = make_shown_row},
                      out);
    free(name);
}

static void print_requests(FILE *out, const struct profile *profile, size_t max_rows)
{
    print_table(out, profile, &request_table, request_layout, max_rows);
}

static void print_tenants(FILE *out, const struct profile *profile, size_t max_rows)
{
    print_table(out, profile, &tenant_table, tenant_layout, max_rows);
}

const struct view request_view = {.name = "request",
                                  .tables = {&request_table},
                                  .layout = request_layout,
                                  .topics = TOPIC_REQUESTS,
                                  .prepare = prepare_requests,
                                  .print = print_requests};

const struct view tenant_view = {.name = "tenant",
                                 .tables = {&tenant_table},
                                 .layout = tenant_layout,
                                 .topics = TOPIC_REQUESTS,
                                 .prepare = prepare_tenants,
                                 .print = print_tenants};
