#include "diff/diff_cost.h"

#include <math.h>

#include "base/text.h"
#include "diff/each/each.h"
#include "report/cost/run_cost.h"
#include "table/grid.h"

#define NAME_WIDTH 44
#define MAX_PRINTED_TOKEN_ROWS 3

enum measure {
    MEASURE_KWH,
    MEASURE_MONEY,
    MEASURE_CO2,
    MEASURE_COUNT
};

static struct formatted format_measure(const struct tariff *tariff, enum measure measure,
                                       double joules)
{
    struct cost cost = cost_of(tariff, joules);
    return measure == MEASURE_KWH     ? format_kwh(cost.kwh)
           : measure == MEASURE_MONEY ? format_money(tariff, cost.money)
                                      : format_co2(cost.co2_grams);
}

/* A line for each measure that the tariff gives. `units` multiplies the change's joules. */
static void add_lines(struct grid *grid, const struct tariff *tariff, const struct change *change,
                      double units, const char *remark)
{
    static const char *const names[] = {"electricity", "money", "CO2"};
    double difference = units * (change->after - change->before);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        if (!*format_measure(tariff, measure, difference).text)
            continue;
        grid_cell(grid, "  %s", names[measure]);
        grid_cells(grid, format_measure(tariff, measure, units * change->before).text,
                   format_measure(tariff, measure, units * change->after).text, NULL);
        grid_cell(grid, "%s%s", difference < 0 ? "" : "+",
                  format_measure(tariff, measure, difference).text);
        grid_cell(grid, "+- %s", format_measure(tariff, measure, units * change->margin).text);
        grid_cell(grid, "%s%s", verdict_labels[change->verdict], remark);
    }
}

static void add_tokens(struct grid *grid, const struct tariff *tariff,
                       const struct token_change *tokens)
{
    char *whole = new_string("per million %s in %s", tokens->unit, tokens->name);
    char *title = text_printable(whole);
    text_truncate(title, NAME_WIDTH, NAME_WIDTH / 3);
    grid_cells(grid, title, "", "", "", "", "", NULL);
    add_lines(grid, tariff, &tokens->energy, 1e6,
              tokens->launched_nothing ? " (launched nothing)"
              : tokens->split          ? " (split by time)"
                                       : "");
    free(title);
    free(whole);
}

static struct coverage coverage_of(const struct diff *diff)
{
    struct coverage coverage = {0};
    for (size_t run = 0; run < diff_run_count(diff); run++)
        run_cost_add_coverage(&coverage, diff_run(diff, run));
    return coverage;
}

static bool all_are_complete(const struct diff *diff)
{
    for (size_t run = 0; run < diff_run_count(diff); run++)
        if (!profile_is_complete(diff_run(diff, run)))
            return false;
    return true;
}

void diff_cost_print(FILE *out, const struct diff *diff)
{
    const struct tariff *tariff = diff_tariff(diff);
    const struct change *total = &diff->rows.items[0].energy;
    if (!tariff->given)
        return;
    if (total->verdict == VERDICT_UNKNOWN) {
        fputs("\ncost: unknown, since a run has no measured energy\n", out);
        return;
    }
    fprintf(out, "\ncost at %s%s\n", format_tariff(tariff).text,
            all_are_complete(diff) ? "" : "   (incomplete)");
    struct grid grid = {.alignments = "lrrrll"};
    bool per_instance = diff_is_per_instance(diff);
    if (per_instance)
        grid_cell(&grid, "per million %.*s", NAME_WIDTH,
                  diff->each->unit ? diff->each->unit : "instances");
    else
        grid_cell(&grid, "per run");
    grid_cells(&grid, "before", "after", "change", "", "", NULL);
    add_lines(&grid, tariff, total, per_instance ? 1e6 : 1, "");
    for (size_t i = 0; i < MIN(diff->tokens.count, MAX_PRINTED_TOKEN_ROWS); i++)
        add_tokens(&grid, tariff, &diff->tokens.items[i]);
    grid_print(&grid, out);
    if (diff->tokens.count > MAX_PRINTED_TOKEN_ROWS)
        fputs("more regions have tokens: see --format json\n", out);
    struct coverage coverage = coverage_of(diff);
    char *gaps = coverage_text(&coverage, tariff);
    if (*gaps)
        print_wrapped(out, "", gaps);
    free(gaps);
}

static json_t *tokens_to_json(const struct tariff *tariff, const struct token_change *tokens)
{
    static const struct field fields[] = {
        FIELD(struct token_change, name),
        FIELD(struct token_change, unit),
        FIELD_AS("joules_per_unit", struct token_change, energy.after),
        FIELD_AS("joules_per_unit_before", struct token_change, energy.before),
        FIELD_AS("joules_per_unit_margin", struct token_change, energy.margin),
        FIELD(struct token_change, split),
        FIELD(struct token_change, launched_nothing),
        {0}};
    json_t *json = fields_to_json(fields, tokens, json_object());
    json_object_set_new(json, "verdict", json_string(verdict_labels[tokens->energy.verdict]));
    cost_to_json(cost_per_million(tariff, tokens->energy.after), "_per_million", json);
    return cost_to_json(cost_per_million(tariff, tokens->energy.before), "_per_million_before",
                        json);
}

void diff_cost_add_json(json_t *json, const struct diff *diff)
{
    const struct tariff *tariff = diff_tariff(diff);
    const struct change *total = &diff->rows.items[0].energy;
    if (!tariff->given)
        return;
    json_t *cost = cost_to_json(cost_of(tariff, total->after), "", json_object()),
           *tokens = json_array();
    struct coverage coverage = coverage_of(diff);
    cost_to_json(cost_of(tariff, total->before), "_before", cost);
    tariff_to_json(tariff, cost);
    json_object_set_new(cost, "complete", json_boolean(all_are_complete(diff)));
    json_object_set_new(cost, "not_measured", coverage_to_json(&coverage, tariff));
    VEC_EACH (row, &diff->tokens)
        json_array_append_new(tokens, tokens_to_json(tariff, row));
    json_object_set_new(cost, "tokens", tokens);
    json_object_set_new(json, "cost", cost);
}
