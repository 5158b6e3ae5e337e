#include "report/views/region/region_roofline.h"

#include <math.h>
#include <strings.h>

#include "base/units.h"

struct declared {
    double flop, bytes;
    bool has_flop, has_bytes;
};

static void declare(struct declared *declared, const char *unit, double amount)
{
    if (!strcasecmp(unit, "FLOP") || !strcasecmp(unit, "FLOPs")) {
        declared->flop += amount;
        declared->has_flop = true;
    } else if (text_equal(unit, "B") || !strcasecmp(unit, "byte") || !strcasecmp(unit, "bytes")) {
        declared->bytes += amount;
        declared->has_bytes = true;
    }
}

static void note_roofline(struct profile *profile, const struct analysis *analysis,
                          const struct calibration *saved)
{
    DIAGNOSE(&profile->notes, roofline_is_model, format_si(saved->joules_per_flop, "J").text,
             saved->precision, format_si(saved->joules_per_byte, "J").text,
             format_si(saved->joules_per_second, "W").text, 100 * saved->worst_error);
    const struct sensor_info *other = analysis_uncalibrated_gpu(analysis, saved, true);
    if (other)
        DIAGNOSE(&profile->notes, roofline_other_limit, saved->limit_w, other->limit_w);
}

void roofline_estimate_regions(struct profile *profile, const struct analysis *analysis,
                               const size_t *row_of_node)
{
    const struct calibration *saved = analysis_calibration(analysis, &analysis->hosts.items->info);
    if (!saved || analysis_uncalibrated_gpu(analysis, saved, false))
        return;
    struct declared *all = new_array(region_rows(profile)->count, sizeof *all);
    VEC_EACH (work, &analysis->regions.work)
        if (row_of_node[work->region] != SIZE_MAX)
            declare(&all[row_of_node[work->region]], work->unit, work->amount);
    bool estimated = false, half_declared = false;
    for (size_t i = 0; i < region_rows(profile)->count; i++) {
        struct tree_row *row = &region_rows(profile)->items[i];
        half_declared |= all[i].has_flop != all[i].has_bytes;
        if (!all[i].has_flop || !all[i].has_bytes)
            continue;
        if (!calibration_has_roofline(saved)) {
            DIAGNOSE(&profile->notes, roofline_missing);
            continue;
        }
        /* Where launches are not traced, the region's own time stands in for theirs. */
        double seconds = row->launches > 0 ? row->launch_seconds : row->tally.seconds;
        row->roofline_joules = saved->joules_per_flop * all[i].flop +
                               saved->joules_per_byte * all[i].bytes +
                               saved->joules_per_second * seconds;
        estimated = true;
    }
    free(all);
    if (estimated)
        note_roofline(profile, analysis, saved);
    if (half_declared && calibration_has_roofline(saved))
        DIAGNOSE(&profile->notes, roofline_needs_both);
}
