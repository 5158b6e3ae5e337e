#include "report/notes.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "report/job_status.h"
#include "report/rows.h"

#define LEAST_BUSY_PERIODS 25.0 /* for the kernels' total to mean anything */
#define WANTED_BUSY_PERIODS 100.0
#define WORTH_ADVICE 0.1 /* the share of the kernels' energy that is split by time */
#define HIGHEST_IDLE 0.4 /* of the power limit */
#define NOTED_PROCESSES 3

static struct formatted time_into(const struct trace_host *host, int64_t t_ns)
{
    return format_seconds(fmax(0, ns_to_s(t_ns - host->begin_ns)));
}

static void note_losses(struct profile *profile, const struct trace_host *host,
                        const struct trace_file *file, bool of_marks)
{
    const struct loss_metadata *first = NULL;
    double count = 0;
    VEC_EACH (meta, &file->metadata)
        if (meta->kind == METADATA_LOSS && meta->loss.of_marks == of_marks) {
            first = first ? first : &meta->loss;
            count += fmax(0, (double)meta->loss.count);
        }
    if (!first)
        return;
    profile->run.complete = false;
    profile_note(profile,
                 of_marks
                     ? "%s marks of regions, launches or samples were lost, from %s on, and their "
                       "energy lies elsewhere in the trees: %s"
                     : "%s launches were lost, from %s on, and their energy is in [untraced]: %s",
                 format_count((uint64_t)fmin(count, 1e18)).text, time_into(host, first->t_ns).text,
                 first->cause);
}

static void note_file(struct profile *profile, const struct trace_host *host,
                      const struct trace_file *file)
{
    VEC_EACH (meta, &file->metadata) {
        if (meta->kind == METADATA_NOTE) {
            profile_note(profile, "%s", meta->note.text);
            profile->run.complete &= !meta->note.incomplete;
        }
        if (meta->kind != METADATA_TRACING || !meta->tracing.reason[0])
            continue;
        profile->run.complete = false;
        profile_note(profile, "kernels could not be traced from %s on: %s",
                     time_into(host, meta->t_ns).text, meta->tracing.reason);
    }
    note_losses(profile, host, file, false);
    note_losses(profile, host, file, true);
}

static void note_damage(struct profile *profile, const struct trace_file *file)
{
    if (!file->damaged_bytes)
        return;
    profile->run.complete = false;
    profile_note(profile,
                 "%s damaged bytes of %s were skipped; launches in them count as idle time",
                 format_count(file->damaged_bytes).text, strrchr(file->path, '/') + 1);
}

static void note_processes(struct profile *profile, const struct host_info *info, size_t *noted)
{
    VEC_EACH (process, &info->processes) {
        if (process->complete_until_ns >= process->life.until_ns)
            continue;
        profile->run.complete = false;
        if (++*noted <= NOTED_PROCESSES)
            profile_note(profile,
                         "the trace of %s (pid %lld) is incomplete from %s on: it or its "
                         "recorder was stopped before the last launches were handed over",
                         process->name, (long long)process->pid,
                         time_into(info->host, process->complete_until_ns).text);
    }
}

void notes_on_recording(struct profile *profile, const struct analysis *analysis)
{
    profile->run.complete = !notes_on_attendance(profile, analysis->recording);
    size_t cut_short = 0;
    VEC_EACH (host, &analysis->hosts) {
        VEC_EACH (file, &host->info.host->files)
            note_file(profile, host->info.host, &analysis->recording->files.items[*file]);
        note_processes(profile, &host->info, &cut_short);
        notes_on_sensors(profile, analysis, host);
    }
    if (cut_short > NOTED_PROCESSES)
        profile_note(profile, "so are the traces of %zu more processes",
                     cut_short - NOTED_PROCESSES);
    VEC_EACH (file, &analysis->recording->files)
        note_damage(profile, file);
}

/* Returns whether the run is too short. */
static bool note_fits(struct profile *profile, const struct analysis *analysis)
{
    double busiest_periods = 0, busy_s = 0, period_s = 0;
    VEC_EACH (host, &analysis->hosts)
        for (size_t i = 0; i < host->fits.count; i++) {
            const struct device_fit *fit = &host->fits.items[i];
            const struct sensor_stats *sensor = &host->info.sensors.items[i];
            if (fit->kernel_seconds > busiest_periods * sensor->period_s) {
                busy_s = fit->kernel_seconds;
                period_s = sensor->period_s;
                busiest_periods = busy_s / period_s;
            }
            double idle_s = fit->idle_seconds[STATE_UNKNOWN] + fit->idle_seconds[STATE_CONTEXT];
            double idle_w =
                (fit->idle_joules[STATE_UNKNOWN] + fit->idle_joules[STATE_CONTEXT]) / idle_s;
            if (host->domains.items[i] == DOMAIN_DEVICE && idle_s > 0.5 &&
                sensor->info.limit_w > 0 && idle_w > HIGHEST_IDLE * sensor->info.limit_w)
                profile_note(
                    profile,
                    "%s drew %s between launches, too much for an idle GPU: "
                    "something that was not traced used it, and may have added to the kernels too",
                    analysis_sensor_name(profile, analysis, host, sensor),
                    format_si(idle_w, "W").text);
        }
    if (busy_s == 0 || busiest_periods >= LEAST_BUSY_PERIODS)
        return false;
    profile_note(profile,
                 "too short to measure: kernels ran for %s, and the sensor reports every %s. "
                 "They need to run for at least %s, better %s; repeat the work in a loop",
                 format_seconds(busy_s).text, format_seconds(period_s).text,
                 format_seconds(LEAST_BUSY_PERIODS * period_s).text,
                 format_seconds(WANTED_BUSY_PERIODS * period_s).text);
    return true;
}

struct shares {
    double joules, split_j, split_in_graphs_j, calls, graph_calls;
    bool dithered, communicates;
};

static struct shares shares_of(const struct profile *profile)
{
    struct shares shares = {0};
    VEC_EACH (row, &profile->kernels) {
        shares.dithered |= text_equal(row->kind, "dither");
        shares.communicates |= text_equal(row->kind, "communication");
        if (!kernel_row_is_work(row))
            continue;
        shares.calls += row->tally.calls;
        shares.graph_calls += row->graph_calls;
        shares.joules += isnan(row->tally.joules) ? 0 : row->tally.joules;
        if (!text_equal(row->basis, "split"))
            continue;
        shares.split_j += row->tally.joules;
        shares.split_in_graphs_j +=
            row->tally.joules * row->graph_calls / fmax(row->tally.calls, 1);
    }
    return shares;
}

static bool has_fast_sensor(const struct profile *profile)
{
    VEC_EACH (sensor, &profile->sensors)
        if (sensor->part && text_equal(sensor->source, channel_name(CHANNEL_BUFFERED_MW)))
            return true;
    return false;
}

static void advise_on_split(struct profile *profile, struct shares shares)
{
    if (!(shares.split_j > WORTH_ADVICE * shares.joules))
        return;
    const char *advice = "`ergtrace record --dither` separates kernels that always run together";
    if (shares.split_in_graphs_j > shares.split_j / 2)
        advice = "they run inside CUDA graphs, where --dither cannot pause; launch them without "
                 "graphs to measure them";
    else if (!has_fast_sensor(profile))
        advice = "this sensor is too slow to tell them apart, unless each runs alone for a while";
    else if (shares.dithered)
        advice = "a longer run, or a larger --dither, separates more of them";
    profile_note(profile, "%.0f%% of the kernels' energy is split by time: %s",
                 100 * shares.split_j / shares.joules, advice);
}

void notes_on_attribution(struct profile *profile, const struct analysis *analysis)
{
    struct shares shares = shares_of(profile);
    if (!note_fits(profile, analysis))
        advise_on_split(profile, shares);
    if (analysis->untimed_calls)
        profile_note(profile, "%s launches came without valid times; they count as calls only",
                     format_count((uint64_t)analysis->untimed_calls).text);
    if (analysis->unmeasured_calls && profile->sensors.count > 1)
        profile_note(profile,
                     "%s launches ran where or when no sensor was read, wholly or in part; that "
                     "energy is in no row",
                     format_count((uint64_t)analysis->unmeasured_calls).text);
    if (analysis->fenced_calls)
        profile_note(profile,
                     "%s Kokkos kernels ran on a device that is not traced, so each was fenced and "
                     "timed on the host",
                     format_count((uint64_t)analysis->fenced_calls).text);
    if (shares.communicates)
        profile_note(profile,
                     "communication kernels mostly wait for other GPUs, so their energy is "
                     "modelled by duration");
    if (profile->run.dither_percent > 0 && shares.graph_calls > 0)
        profile_note(profile,
                     "%s launches were inside CUDA graphs, which --dither can pause before "
                     "but not within",
                     format_count((uint64_t)shares.graph_calls).text);
    if (profile->run.dither_percent > 0 && !shares.dithered && shares.calls > 0)
        profile_note(profile,
                     "--dither made no pause: the kernels were not CUDA's, the run was too short, "
                     "the driver is older than CUDA 12, or the program dropped LD_PRELOAD");
}
