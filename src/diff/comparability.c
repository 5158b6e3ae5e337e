#include "diff/comparability.h"

#include <math.h>
#include <stdio.h>

#include "base/units.h"
#include "report/views/kernel.h"
#include "report/views/sensor.h"

#define MAX_LISTED 4

static bool is_used_gpu(const struct sensor_row *sensor)
{
    return sensor->part && text_equal(sensor->scope, SCOPE_BOARD);
}

/* Each of these describes a sensor in a new string, or returns NULL if it does not apply. */
static char *model_of(const struct profile *profile, const struct sensor_row *sensor)
{
    (void)profile;
    return is_used_gpu(sensor) && *sensor->model ? copy_string(sensor->model) : NULL;
}

static char *board_of(const struct profile *profile, const struct sensor_row *sensor)
{
    bool is_serial = !profile->run.imported || text_starts_with(sensor->id, "GPU-");
    return is_used_gpu(sensor) && is_serial ? copy_string(sensor->id) : NULL;
}

static char *cap_of(const struct profile *profile, const struct sensor_row *sensor)
{
    (void)profile;
    return is_used_gpu(sensor) && sensor->limit_watts > 0
               ? new_string("%.0f W", sensor->limit_watts)
               : NULL;
}

static char *source_of(const struct profile *profile, const struct sensor_row *sensor)
{
    (void)profile;
    return sensor->counted ? new_string("%s (%s)", sensor->scope, sensor->source) : NULL;
}

static int compare_texts(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

/* Joins and counts the texts, as in "2 x H100 + A100", and frees them. */
static char *sum_up(string_vec texts)
{
    char *sum = NULL;
    size_t size;
    FILE *out = open_memstream(&sum, &size);
    VEC_SORT(&texts, compare_texts);
    for (size_t i = 0, same; i < texts.count; i += same) {
        for (same = 1; i + same < texts.count && text_equal(texts.items[i], texts.items[i + same]);)
            same++;
        fprintf(out, "%s%.0zu%s%s", i ? " + " : "", same > 1 ? same : 0, same > 1 ? " x " : "",
                texts.items[i]);
    }
    fclose(out);
    string_vec_free(&texts);
    return sum;
}

struct run_condition {
    const char *what, *consequence;
    char *(*of_sensor)(const struct profile *, const struct sensor_row *);
    char *(*of_run)(const struct profile *); /* if `of_sensor` is NULL */
};

static char *dither_of(const struct profile *profile)
{
    bool paused = false;
    VEC_EACH (row, kernel_rows(profile))
        paused |= row->kind == KIND_DITHER;
    double percent = profile->run.dither_percent;
    return percent > 0 ? new_string("%g%%", percent) : copy_string(paused ? "on" : "off");
}

static char *replay_of(const struct profile *profile)
{
    return copy_string(profile->run.held_seconds > 0 ? "on" : "off");
}

static char *regions_only_of(const struct profile *profile)
{
    bool grouped = diagnostics_have(&profile->notes, DIAGNOSTIC_kernels_grouped);
    return copy_string(grouped ? "on" : "off");
}

static char *describe(const struct run_condition *condition, const struct profile *profile)
{
    if (!condition->of_sensor)
        return condition->of_run(profile);
    string_vec texts = {0};
    VEC_EACH (sensor, sensor_rows(profile)) {
        char *text = condition->of_sensor(profile, sensor);
        if (text)
            VEC_PUSH(&texts, text);
    }
    return sum_up(texts);
}

/* Lists the distinct values on one side, in the order of its runs. */
static char *list_side(const struct run_condition *condition, struct side side, struct intern *all)
{
    struct intern own = {0};
    char *list = copy_string("");
    for (size_t run = 0; run < side.count; run++) {
        char *value = describe(condition, side.runs[run]);
        size_t known = intern_count(&own);
        if (*value)
            intern_string(all, value);
        if (intern_string(&own, value) == known && known < MAX_LISTED) {
            char *longer =
                new_string("%s%s%.200s", list, known ? " or " : "", *value ? value : "unknown");
            free(list);
            list = longer;
        }
        free(value);
    }
    intern_free(&own);
    return list;
}

static bool note_condition(struct diff *diff, const struct run_condition *condition)
{
    struct intern values = {0};
    char *before = list_side(condition, diff->before, &values),
         *after = list_side(condition, diff->after, &values);
    bool differs = intern_count(&values) > 1;
    if (differs)
        DIAGNOSE(&diff->notes, runs_differ, condition->what, before, after, condition->consequence);
    free(before);
    free(after);
    intern_free(&values);
    return differs;
}

static bool measures_cpu(const struct profile *profile)
{
    static const char *const scopes[] = {SCOPE_PACKAGE, SCOPE_MODULE, SCOPE_PLATFORM, SCOPE_NODE};
    VEC_EACH (sensor, sensor_rows(profile))
        for (size_t i = 0; sensor->counted && i < COUNT_OF(scopes); i++)
            if (text_equal(sensor->scope, scopes[i]))
                return true;
    return false;
}

static void note_hidden_cost(struct diff *diff)
{
    const struct change *energy = &diff->rows.items[0].energy, *time = &diff->rows.items[0].time;
    bool all_measured = true;
    for (size_t run = 0; run < diff_run_count(diff); run++)
        all_measured &= measures_cpu(diff_run(diff, run));
    if (!all_measured && energy->percent < 0 && time->percent > MIN_CHANGE_PERCENT &&
        (change_is_real(energy) || change_is_real(time)))
        DIAGNOSE(
            &diff->notes, saving_may_be_loss,
            format_si((energy->before - energy->after) / (time->after - time->before), "W").text);
}

static void note_borrowed(struct diff *diff)
{
    for (size_t run = 0; run < diff_run_count(diff); run++)
        VEC_EACH (row, kernel_rows(diff_run(diff, run)))
            if (row->basis == BASIS_BORROWED)
                DIAGNOSE(&diff->notes, runs_borrow);
}

static void note_stopped(struct diff *diff)
{
    for (size_t run = 0; run < diff_run_count(diff); run++)
        if (diagnostics_have(&diff_run(diff, run)->notes, DIAGNOSTIC_tracing_stopped))
            DIAGNOSE(&diff->notes, runs_stopped);
}

void diff_check_comparability(struct diff *diff)
{
    static const struct run_condition model = {"their boards", "the change is not the code's alone",
                                               model_of};
    static const struct run_condition board = {
        "their boards", "boards of one model differ by several percent", board_of};
    static const struct run_condition others[] = {
        {"their power caps", "a cap changes both time and energy", cap_of},
        {"their sensors", "the totals do not measure the same thing", source_of},
        {"dither", "its pauses add time and energy, so compare the kernels and not the totals",
         .of_run = dither_of},
        {"--regions-only", "tracing each kernel slows a run, and gives it other rows",
         .of_run = regions_only_of},
        {"--replay",
         "its holds add time and energy, and its kernels are measured in another way; compare two "
         "ordinary recordings, with the trial as --calibration",
         .of_run = replay_of}};
    if (!note_condition(diff, &model))
        note_condition(diff, &board);
    for (size_t i = 0; i < COUNT_OF(others); i++)
        note_condition(diff, &others[i]);
    size_t incomplete = 0;
    for (size_t run = 0; run < diff_run_count(diff); run++)
        incomplete += !profile_is_complete(diff_run(diff, run));
    if (incomplete)
        DIAGNOSE(&diff->notes, runs_incomplete, incomplete, incomplete > 1 ? "are" : "is");
    note_borrowed(diff);
    note_stopped(diff);
    note_hidden_cost(diff);
}
