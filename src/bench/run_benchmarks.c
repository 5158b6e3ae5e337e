#include "bench/run_benchmarks.h"

#include <math.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/os/scratch.h"
#include "base/os/stop_signal.h"
#include "bench/record_workload.h"
#include "bench/results/write_folder.h"

static void tell_and_free(const struct session *session, char *message)
{
    session->options->tell(message);
    free(message);
}

static struct bench_device device_of(struct results *results, const struct sensor_info *info)
{
    return (struct bench_device){
        results_text(results, "%s", info->label),  results_text(results, "%s", info->model),
        results_text(results, "%s", info->id),     results_text(results, "%s", info->pci),
        results_text(results, "%s", info->driver), info->limit_w > 0 ? info->limit_w : NAN};
}

static bool is_same_device(const struct bench_device *a, const struct bench_device *b)
{
    return text_equal(a->id, b->id) && text_equal(a->driver, b->driver) &&
           !(fabs(a->limit_watts - b->limit_watts) > 0.5);
}

/* A folder holds the results of one GPU, driver and power limit, or they could not be compared. */
static bool record_target(struct session *session, struct error *error)
{
    struct results *results = &session->results;
    struct utsname machine;
    uname(&machine);
    const char *gpu =
        session->target.chosen.count ? session->target.chosen.items[0]->info.label : "";
    bool fits = !results->loaded || text_equal(results->gpu, gpu);
    VEC_EACH (sensor, &session->target.chosen) {
        struct bench_device device = device_of(results, &(*sensor)->info);
        const struct bench_device *known = results_device(results, device.label);
        fits &= !known || is_same_device(known, &device);
        if (!known)
            VEC_PUSH(&results->devices, device);
    }
    results->host = results_text(results, "%s", machine.nodename);
    results->gpu = results_text(results, "%s", gpu);
    return fits || error_set(error,
                             "%s holds results of another GPU, driver or power limit; give -o "
                             "a new folder",
                             session->options->folder);
}

static bool open_folder(struct session *session, struct error *error)
{
    const char *folder = session->options->folder;
    if (!folder)
        return (session->scratch = scratch_create(error));
    if (text_ends_with(folder, ".erg"))
        return error_set(error, "%s is the name of a recording; give -o a plain folder", folder);
    char *earlier = new_string("%s/" RESULTS_FILE, folder);
    bool opened = results_make_folder(folder, error) &&
                  (access(earlier, F_OK) != 0 || results_load(&session->results, earlier, error));
    free(earlier);
    return opened;
}

static void look_for_disturbances(struct session *session)
{
    VEC_EACH (sensor, &session->target.chosen) {
        char *cause = sensor_disturbance(*sensor);
        char *text = cause ? new_string("%s is not quiet: %s", (*sensor)->info.label, cause) : NULL;
        if (text)
            session->options->tell(text);
        VEC_PUSH(&session->disturbances, text);
        free(cause);
    }
}

bool session_open(struct session *session, const struct session_options *options, bool needs_cuda,
                  struct error *error)
{
    *session = (struct session){options};
    struct error why_none = {""};
    if (options->on_cpu)
        target_find_cpus(&session->target);
    else
        target_find_gpus(&session->target, options->gpu, &why_none);
    if (needs_cuda && error_is_set(&session->target.without_cuda))
        return error_set(error, "%s", session->target.without_cuda.message);
    if (error_is_set(&why_none))
        return error_set(error, "%s", why_none.message);
    if (!open_folder(session, error) || !record_target(session, error))
        return false;
    look_for_disturbances(session);
    stop_listen();
    return true;
}

/* Removes a benchmark's old plots and trials, so that they are not mistaken for those of a new run
 * that makes none. */
static void remove_derived(const struct session *session, const char *benchmark)
{
    char *path = new_string("%s/%s-trials.csv", session->options->folder, benchmark);
    unlink(path);
    free(path);
    VEC_EACH (plot, &session->results.plots) {
        path = new_string("%s/%s", session->options->folder, plot->file);
        if (text_equal(plot->benchmark, benchmark) && text_starts_with(plot->file, benchmark) &&
            text_ends_with(path, ".svg") && !strchr(plot->file, '/'))
            unlink(path);
        free(path);
    }
}

static void back_up_earlier_results(struct session *session, const char *benchmark,
                                    struct error *error)
{
    const char *folder = session->options->folder;
    VEC_EACH (run, &session->results.runs)
        if (text_equal(run->benchmark, benchmark)) {
            char *path = results_write_backup(folder, &session->results, error);
            tell_and_free(session,
                          new_string("this replaces all of `%s`; the earlier results are now %s",
                                     benchmark, path));
            free(path);
            remove_derived(session, benchmark);
        }
    results_forget(&session->results, benchmark);
}

static void add_notes(const struct session *session, struct bench_analysis *analysis,
                      size_t sensor_count)
{
    VEC_EACH (note, &analysis->journal.notes)
        bench_add_note(analysis, "%s", *note);
    for (size_t i = 0; i < sensor_count; i++)
        if (session->disturbances.items[i])
            bench_add_note(analysis, "%s", session->disturbances.items[i]);
    if (!sensor_count)
        bench_add_note(
            analysis,
            "no sensor reads the CPU's power, so there are only times; see `ergtrace doctor`");
    VEC_EACH (board, &analysis->capture.boards)
        if (!board->watts.count)
            error_set(&analysis->journal.failure,
                      "%s gave no readings of power; see `ergtrace doctor`", board->info.label);
}

static void analyse(struct session *session, const struct benchmark *benchmark,
                    struct bench_analysis *analysis, size_t sensor_count)
{
    static const struct board no_sensor = {.period_s = NAN};
    back_up_earlier_results(session, benchmark->name, analysis->error);
    add_notes(session, analysis, sensor_count);
    if (benchmark->scope != ON_EACH_GPU)
        capture_merge(&analysis->capture);
    analysis->board = sensor_count ? analysis->capture.boards.items : &no_sensor;
    benchmark->analyse(analysis);
    if (!error_is_set(&analysis->journal.failure))
        return;
    bench_add_note(analysis, "this did not end well: %s", analysis->journal.failure.message);
    error_set(&session->failure, "%s", analysis->journal.failure.message);
}

bool session_run(struct session *session, const struct benchmark *benchmark,
                 const struct plan *plan, double trim_percent, struct error *error)
{
    const struct session_options *options = session->options;
    /* A temporary name, until the run is known to have measured something. */
    char *recording =
        new_string("%s/%s.%d.erg", options->folder ? options->folder : session->scratch,
                   benchmark->name, getpid());
    bool uses_all = benchmark->scope != ON_FIRST_GPU || options->on_cpu;
    struct runner runner = {session->target.chosen.items,
                            uses_all ? session->target.chosen.count : 1, recording,
                            options->operands, options->show};
    struct bench_run run = {benchmark->name,  options->command,
                            ERGTRACE_VERSION, floor(ns_to_s(clock_read_ns(CLOCK_REALTIME))),
                            plan->trial_s,    plan->rest_s,
                            trim_percent};
    struct bench_analysis analysis = {plan,
                                      trim_percent / 100,
                                      options->labels,
                                      .counter_period_s = NAN,
                                      .results = &session->results,
                                      .folder = options->folder,
                                      .error = error};
    if (benchmark->analyse == analyse_sensor)
        analysis.counter_period_s = sensor_counter_period_s(runner.sensors[0]);
    bool ran = runner_run(&runner, &analysis);
    if (ran) {
        analyse(session, benchmark, &analysis, runner.sensor_count);
        run.complete = !error_is_set(&analysis.journal.failure);
        VEC_PUSH(&session->results.runs, run);
    }
    if (ran && options->folder) {
        results_write(options->folder, &session->results, error);
        results_move_recording(options->folder, benchmark->name, recording, error);
    } else {
        scratch_remove(copy_string(recording));
    }
    journal_free(&analysis.journal);
    capture_free(&analysis.capture);
    free(recording);
    return ran;
}

void session_close(struct session *session)
{
    if (session->scratch)
        scratch_remove(session->scratch);
    target_free(&session->target);
    results_free(&session->results);
    string_vec_free(&session->disturbances);
}
