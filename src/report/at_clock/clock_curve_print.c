#include <math.h>

#include "base/units.h"
#include "report/at_clock/clock_curve.h"
#include "table/grid.h"

#define POINT(member) FIELD(struct clock_setting, member)
#define CURVE(member) FIELD(struct clock_curve, member)

/* clang-format off */
static const struct field point_fields[] = {
    POINT(mhz), POINT(limit_watts), POINT(slowdown), POINT(slowdown_low), POINT(slowdown_high),
    POINT(saving_joules), POINT(saving_low_joules), POINT(saving_high_joules), POINT(extrapolated),
    {0}};
static const struct field curve_fields[] = {
    CURVE(max_slowdown), CURVE(joules), CURVE(usual_mhz), CURVE(seen_low_mhz), CURVE(seen_high_mhz),
    CURVE(limit_watts), CURVE(sustained_watts), {0}};
/* clang-format on */

/* Slurm sets no power limit for a GPU. */
struct commands {
    char set[64], undo[64], slurm[64];
};

static struct commands commands_of(const struct clock_curve *curve,
                                   const struct clock_setting *point)
{
    struct commands commands = {0};
    if (isnan(point->limit_watts)) {
        SET_TEXT(commands.set, "sudo nvidia-smi --lock-gpu-clocks=%.0f,%.0f", point->mhz,
                 point->mhz);
        SET_TEXT(commands.undo, "sudo nvidia-smi --reset-gpu-clocks");
        SET_TEXT(commands.slurm, "srun --gpu-freq=%.0f", point->mhz);
    } else {
        SET_TEXT(commands.set, "sudo nvidia-smi --power-limit=%.0f", point->limit_watts);
        SET_TEXT(commands.undo, "sudo nvidia-smi --power-limit=%.0f", curve->limit_watts);
    }
    return commands;
}

static void print_table(FILE *out, const struct clock_curve *curve)
{
    struct grid grid = {"rrlrll"};
    grid_cells(&grid, "clock", "slowdown", "", "saving", "", "", NULL);
    VEC_EACH (point, &curve->clocks) {
        /* Every second one is enough to show the curve. */
        if ((point - curve->clocks.items) % 2 == 0 && point != curve->best_clock)
            continue;
        grid_cell(&grid, "%.0f MHz", point->mhz);
        grid_cell(&grid, "%.1f%%", 100 * point->slowdown);
        grid_cell(&grid, "(%.1f to %.1f)", 100 * point->slowdown_low, 100 * point->slowdown_high);
        grid_cell(&grid, "%.1f%%", 100 * point->saving_joules / curve->joules);
        grid_cell(&grid, "(%.1f to %.1f)", 100 * point->saving_low_joules / curve->joules,
                  100 * point->saving_high_joules / curve->joules);
        grid_cell(&grid, "%s",
                  point == curve->best_clock ? "best"
                  : point->extrapolated      ? "extrapolated"
                                             : "");
    }
    grid_print(&grid, out);
}

static void print_paragraph(FILE *out, char *text)
{
    fputc('\n', out);
    print_wrapped(out, "", text);
    free(text);
}

static void print_best(FILE *out, const struct clock_curve *curve, const struct clock_setting *best,
                       const char *lead, const char *setting)
{
    if (!best) {
        print_paragraph(out, new_string("%sNo %s is sure to save %g%% or more within a slowdown of "
                                        "%g%%. An extrapolated figure never counts as sure.",
                                        lead, setting, 100 * MIN_CLOCK_SAVING_SHARE,
                                        100 * curve->max_slowdown));
        return;
    }
    bool is_clock = isnan(best->limit_watts);
    print_paragraph(
        out, new_string(
                 "%sWithin a slowdown of %g%%, the best %s is %.0f %s. It saves %s to %s, and "
                 "takes %.1f%% longer.",
                 lead, 100 * curve->max_slowdown, setting, is_clock ? best->mhz : best->limit_watts,
                 is_clock ? "MHz" : "W", format_si(best->saving_low_joules, "J").text,
                 format_si(best->saving_high_joules, "J").text, 100 * best->slowdown));
    struct commands commands = commands_of(curve, best);
    fprintf(out, "  to set it:  %s\n  to undo it: %s\n", commands.set, commands.undo);
    if (*commands.slurm)
        fprintf(out, "  with Slurm: %s ...\n", commands.slurm);
}

void clock_curve_print(FILE *out, const struct clock_curve *curve)
{
    if (error_is_set(&curve->unknown)) {
        print_wrapped(out, "clock: ", curve->unknown.message);
        return;
    }
    fprintf(
        out,
        "Model of lower SM clocks, against the usual %.0f MHz. Kernels ran at %.0f to %.0f MHz.\n"
        "No run at a set clock has checked the model, so measure before you rely on it.\n\n",
        curve->usual_mhz, curve->seen_low_mhz, curve->seen_high_mhz);
    print_table(out, curve);
    print_wrapped(out, "",
                  "A figure is extrapolated if kernels did not run near its clock, or if most of "
                  "its saving is in idle power.");
    print_best(out, curve, curve->best_clock, "", "clock");
    if (isnan(curve->limit_watts) || isnan(curve->sustained_watts))
        return;
    const double pinned_share = 0.98;
    char *lead =
        curve->sustained_watts > pinned_share * curve->limit_watts
            ? new_string("The GPU reaches its power limit of %.0f W, so any lower limit acts. ",
                         curve->limit_watts)
            : new_string("The GPU sustains at most %.0f W of its %.0f W, so a power limit above "
                         "that only trims brief peaks. ",
                         curve->sustained_watts, curve->limit_watts);
    print_best(out, curve, curve->best_limit, lead, "power limit");
    free(lead);
}

static json_t *points_to_json(const clock_setting_vec *points)
{
    return table_to_json(
        &(struct table){"", point_fields, points->items, points->count, sizeof *points->items});
}

static json_t *best_to_json(const struct clock_curve *curve, const struct clock_setting *best)
{
    if (!best)
        return json_null();
    struct commands commands = commands_of(curve, best);
    return fields_to_json(point_fields, best,
                          json_pack("{ssssss?}", "command", commands.set, "undo_command",
                                    commands.undo, "slurm_command",
                                    *commands.slurm ? commands.slurm : NULL));
}

json_t *clock_curve_to_json(const struct clock_curve *curve)
{
    if (error_is_set(&curve->unknown))
        return json_pack("{sbso}", "known", false, "reason", json_text(curve->unknown.message));
    return fields_to_json(curve_fields, curve,
                          json_pack("{sbsssosososo}", "known", true, "basis", "model", "clocks",
                                    points_to_json(&curve->clocks), "limits",
                                    points_to_json(&curve->limits), "best_clock",
                                    best_to_json(curve, curve->best_clock), "best_limit",
                                    best_to_json(curve, curve->best_limit)));
}
