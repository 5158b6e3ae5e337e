#include "report/calibrated.h"

#include <math.h>
#include <strings.h>

#include "base/units.h"

struct declared {
    double flop, bytes;
    bool has_flop, has_bytes;
};

static const struct calibration *calibration_of(const struct analysis *analysis,
                                                const struct host_analysis *host)
{
    if (analysis->options->calibration.model[0])
        return &analysis->options->calibration;
    VEC_EACH (file, &host->info.host->files)
        VEC_EACH (meta, &analysis->recording->files.items[*file].metadata)
            if (meta->kind == METADATA_CALIBRATION)
                return &meta->calibration.saved;
    return NULL;
}

struct known_response calibrated_response(const struct analysis *analysis,
                                          const struct host_analysis *host,
                                          const struct sensor_stats *sensor)
{
    const struct calibration *saved = calibration_of(analysis, host);
    bool applies = saved && text_equal(saved->model, sensor->info.model) &&
                   text_equal(saved->channel, channel_name(sensor->best));
    return applies ? saved->response : (struct known_response){0};
}

/* A GPU that the program used and that is not what was calibrated, or NULL. */
static const struct sensor_info *find_stranger(const struct analysis *analysis,
                                               const struct calibration *saved, bool minds_limit)
{
    VEC_EACH (host, &analysis->hosts)
        for (size_t i = 0; i < host->domains.count; i++) {
            const struct sensor_info *info = &host->info.sensors.items[i].info;
            bool other_limit = info->limit_w > 0 && fabs(info->limit_w - saved->limit_w) > 0.5;
            if (host->domains.items[i] == DOMAIN_DEVICE &&
                (!text_equal(info->model, saved->model) || (minds_limit && other_limit)))
                return info;
        }
    return NULL;
}

void calibrated_add_notes(struct profile *profile, const struct analysis *analysis)
{
    const struct calibration *saved = calibration_of(analysis, analysis->hosts.items);
    const struct sensor_info *stranger = saved ? find_stranger(analysis, saved, false) : NULL;
    if (stranger)
        profile_note(profile,
                     "the calibration is of %s, and is not used for %s; run `ergtrace bench -o "
                     "FOLDER` there",
                     saved->model, *stranger->model ? stranger->model : stranger->label);
}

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
    profile_note(
        profile,
        "regions' figures by the roofline are a model, not a measurement: %s for each %s FLOP, %s "
        "for each byte of DRAM, and %s. It missed work like its own sweep by up to "
        "%.1f%%, and may miss other work by more",
        format_si(saved->joules_per_flop, "J").text, saved->precision,
        format_si(saved->joules_per_byte, "J").text, format_si(saved->joules_per_second, "W").text,
        100 * saved->worst_error);
    const struct sensor_info *stranger = find_stranger(analysis, saved, true);
    if (stranger)
        profile_note(profile,
                     "the roofline was measured under a limit of %.0f W, and this run had %.0f W",
                     saved->limit_w, stranger->limit_w);
}

void calibrated_estimate_regions(struct profile *profile, const struct analysis *analysis,
                                 const size_t *row_of_node)
{
    const struct calibration *saved = calibration_of(analysis, analysis->hosts.items);
    if (!saved || find_stranger(analysis, saved, false))
        return;
    struct declared *all = new_array(profile->regions.count, sizeof *all);
    VEC_EACH (work, &analysis->places.work)
        if (row_of_node[work->region] != SIZE_MAX)
            declare(&all[row_of_node[work->region]], work->unit, work->amount);
    bool estimated = false, half_declared = false;
    for (size_t i = 0; i < profile->regions.count; i++) {
        struct tree_row *row = &profile->regions.items[i];
        half_declared |= all[i].has_flop != all[i].has_bytes;
        if (!all[i].has_flop || !all[i].has_bytes)
            continue;
        if (!calibration_has_roofline(saved)) {
            profile_note(profile, "the calibration has no roofline, for regions' FLOP and bytes; "
                                  "`ergtrace bench hammer --matrix` adds one");
            continue;
        }
        /* Where launches are not traced, the region's own time has to do. */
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
        profile_note(profile, "for an estimate by the roofline, a region must declare both its "
                              "FLOP and its bytes, even if one is 0");
}
