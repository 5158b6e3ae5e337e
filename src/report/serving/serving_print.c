#include "report/serving/serving_print.h"

#include <math.h>

#include "base/cost/cost.h"
#include "table/text_table.h"

static struct formatted count_text(double count)
{
    return format_in_unit(round(count), UNIT_COUNT);
}

static struct formatted rate_text(double per_s)
{
    struct formatted out = count_text(per_s);
    if (per_s < 100)
        snprintf(out.text, sizeof out.text, "%.3g", per_s);
    return out;
}

/* All counted sensors' joules for each of these tokens. */
static double all_joules_each(const struct serving *serving, double tokens)
{
    return tokens > 0 ? serving->joules / tokens : NAN;
}

static void print_part(FILE *out, const char **gap, const char *lead, double joules,
                       const char *unit)
{
    if (isnan(joules))
        return;
    fprintf(out, "%s%s%s per %s", *gap, lead, format_si(joules, "J").text, unit);
    *gap = "   ";
}

static void print_energy(FILE *out, const struct serving *serving)
{
    if (isnan(serving->joules_per_total_token))
        return;
    const char *gap = "  ";
    print_part(out, &gap, "", serving->joules_per_output_token, "output token");
    print_part(out, &gap, "", serving->joules_per_input_token, "input token");
    fprintf(out, "   (each of all %senergy)\n", serving->gpus > 0 ? "GPU " : "");
    if (serving->joules > 1.001 * serving->total_gpu_energy_j) {
        gap = "  with the other sensors: ";
        print_part(out, &gap, "", all_joules_each(serving, serving->output_tokens), "output token");
        print_part(out, &gap, "", all_joules_each(serving, serving->input_tokens), "input token");
        fputc('\n', out);
    }
    if (isnan(serving->decode_joules_per_output_token) ||
        isnan(serving->prefill_joules_per_input_token))
        return;
    gap = "  ";
    print_part(out, &gap, "decode ", serving->decode_joules_per_output_token, "output token");
    print_part(out, &gap, "prefill ", serving->prefill_joules_per_input_token, "input token");
    fputs("   (a model)\n", out);
}

static void print_cost(FILE *out, const struct profile *profile, const char *kind, double tokens)
{
    const struct tariff *tariff = &profile->tariff;
    double joules = all_joules_each(&profile->serving, tokens);
    if (tariff->given && !isnan(joules))
        fprintf(out, "  all energy, per million %s tokens: %s\n", kind,
                format_cost(tariff, cost_per_million(tariff, joules)).text);
}

static void write_batch(struct text_table *table, const void *item)
{
    const struct batch_row *row = item;
    if (row->min_requests == row->max_requests)
        grid_cell(&table->grid, "%.0f", row->min_requests);
    else
        grid_cell(&table->grid, "%.0f-%.0f", row->min_requests, row->max_requests);
}

static void print_batches(FILE *out, const struct serving *serving)
{
    static const struct text_column layout[] = {{.heading = "batch size", .write = write_batch},
                                                {"steps"},
                                                {"joules_per_step"},
                                                {"joules_per_output_token"},
                                                {0}};
    struct table rows = serving_batch_table(serving);
    if (!rows.row_count)
        return;
    struct text_table table = {rows.columns, layout};
    for (size_t i = 0; i < rows.row_count; i++)
        text_table_add(&table, table_row(&rows, i));
    fputc('\n', out);
    text_table_print(&table, out);
}

void serving_print(FILE *out, const struct profile *profile)
{
    const struct serving *serving = &profile->serving;
    if (!serving->present)
        return;
    if (isnan(serving->requests))
        fputs("\nRecent requests", out);
    else
        fprintf(out, "\n%s request%s", count_text(serving->requests).text,
                serving->requests == 1 ? "" : "s");
    if (serving->failed_requests > 0)
        fprintf(out, ", of which %s failed", count_text(serving->failed_requests).text);
    fprintf(out, ". %s, from %.3f s to %.3f s:\n",
            serving->steady ? "In the steady state" : "No steady state; after the warm-up",
            serving->since_s, serving->until_s);
    print_energy(out, serving);
    fprintf(out, "  %s output tokens/s   %s input tokens/s",
            rate_text(serving->output_tokens_per_second).text,
            rate_text(serving->input_tokens_per_second).text);
    if (!isnan(serving->idle_share))
        fprintf(out, "   idle between steps: %.1f%% of the energy", 100 * serving->idle_share);
    fputc('\n', out);
    print_cost(out, profile, "output", serving->output_tokens);
    print_cost(out, profile, "input", serving->input_tokens);
    print_batches(out, serving);
}

void serving_add_cost_json(json_t *json, const struct profile *profile)
{
    const struct serving *serving = &profile->serving;
    const struct tariff *tariff = &profile->tariff;
    if (!serving->present || !tariff->given)
        return;
    json_t *object = json_object_get(json, "serving");
    cost_to_json(cost_per_million(tariff, all_joules_each(serving, serving->output_tokens)),
                 "_per_million_output_tokens", object);
    cost_to_json(cost_per_million(tariff, all_joules_each(serving, serving->input_tokens)),
                 "_per_million_input_tokens", object);
}
