#include "advise/print.h"

#include <math.h>

#include "base/units.h"
#include "table/grid.h"

#define SUMMARY_FINDINGS 3

char *advice_saving_text(const struct advice_row *row)
{
    struct formatted high = format_si(row->saving_high_joules, "J");
    char *text =
        row->saving_low_joules > 0
            ? new_string("%s to %s", format_si(row->saving_low_joules, "J").text, high.text)
            : new_string("up to %s", high.text);
    if (row->saving_low_percent > 0)
        string_append(&text, " (%.0f to %.0f%% of the work)", row->saving_low_percent,
                      row->saving_high_percent);
    else if (row->saving_high_percent > 0)
        string_append(&text, " (up to %.0f%% of the work)", row->saving_high_percent);
    return text;
}

void advice_print(FILE *out, const struct advice *advice, size_t max_rows)
{
    fprintf(out, "The work, without the start-up and pauses, took %s on GPUs.\n",
            format_si(advice->work_joules, "J").text);
    for (size_t i = 0; i < MIN(advice->rows.count, max_rows); i++) {
        const struct advice_row *row = &advice->rows.items[i];
        char *saving = advice_saving_text(row);
        fprintf(out, "\n%zu. %s\n", i + 1, row->title);
        print_wrapped(out, "   could save  ", saving);
        print_wrapped(out, "   evidence    ", row->evidence);
        print_wrapped(out, "   remedy      ", row->remedy);
        free(saving);
    }
    if (advice->rows.count > max_rows)
        fprintf(out, "\n(%zu more)\n", advice->rows.count - max_rows);
    fputs(advice->rows.count
              ? "\nThe savings are estimates. They may overlap, so do not add them up.\n"
                "To measure one: ergtrace diff --each REGION before.erg after.erg\n"
              : "\nNo rule found a saving worth a change.\n",
          out);
}

void advice_print_summary(FILE *out, const struct advice *advice)
{
    if (!advice->rows.count)
        return;
    struct grid grid = {"ll"};
    grid_cells(&grid, "advice", "could save", NULL);
    for (size_t i = 0; i < MIN(advice->rows.count, SUMMARY_FINDINGS); i++) {
        char *saving = advice_saving_text(&advice->rows.items[i]);
        grid_cells(&grid, advice->rows.items[i].title, saving, NULL);
        free(saving);
    }
    grid_print(&grid, out);
    fputc('\n', out);
}
