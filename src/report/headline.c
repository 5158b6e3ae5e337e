#include "report/headline.h"

#include <math.h>

#include "power/sensor_role.h"
#include "report/cost/run_cost.h"
#include "report/views/replay.h"
#include "report/views/sensor.h"
#include "table/grid.h"

#define COMMAND_WIDTH 60
#define MAX_NAMED_GPUS 4

/* Sums over the hosts; NaN where there is no such sensor. */
struct breakdown {
    double gpu_j, cpu_j, dram_j, unused_j;
    size_t gpus, unused_gpus;
    size_t gpu_hosts;
    bool names_gpus; /* they are few, and each has one row */
    bool has_rest;   /* a counted sensor is neither GPU, CPU nor DRAM */
    bool covers_cpu; /* one of those includes the CPU */
};

static bool is_gpu(const struct sensor_row *sensor)
{
    return text_equal(sensor->scope, SCOPE_BOARD) || !*sensor->scope;
}

static void add_joules(double *sum, double joules)
{
    *sum = isnan(*sum) ? joules : *sum + joules;
}

static struct breakdown break_down(const struct profile *profile)
{
    struct breakdown sums = {NAN, NAN, NAN, NAN};
    /* Jobs that ran one after another each give the same GPU a row. */
    struct intern gpus = {0}, hosts = {0};
    size_t gpu_rows = 0;
    VEC_EACH (sensor, sensor_rows(profile)) {
        bool dram = text_equal(sensor->scope, SCOPE_DRAM);
        if (sensor->part)
            add_joules(is_gpu(sensor) ? &sums.gpu_j : (dram ? &sums.dram_j : &sums.cpu_j),
                       sensor->tally.joules);
        if (sensor->part && is_gpu(sensor)) {
            char *key = new_string("%u %s", intern_string(&hosts, sensor->host), sensor->id);
            intern_string(&gpus, key);
            free(key);
            gpu_rows++;
        }
        sums.has_rest |= sensor->counted && !sensor->part;
        sums.covers_cpu |=
            sensor->counted && !sensor->part && !text_equal(sensor->scope, SCOPE_OTHER);
        if (is_gpu(sensor) && text_equal(sensor->standing, UNUSED_ROLE_TEXT)) {
            add_joules(&sums.unused_j, sensor->tally.joules);
            sums.unused_gpus++;
        }
    }
    sums.gpus = intern_count(&gpus);
    sums.gpu_hosts = intern_count(&hosts);
    sums.names_gpus = gpu_rows == sums.gpus && sums.gpus <= MAX_NAMED_GPUS;
    intern_free(&gpus);
    intern_free(&hosts);
    return sums;
}

/* Prints the line for one GPU, or for all of a job's GPUs together. */
static void print_gpu_line(FILE *out, const char *name, const char *model, double counter_error)
{
    char check[64] = "";
    if (counter_error < 0.02)
        snprintf(check, sizeof check, " (energy counter agrees within %.1f%%)",
                 fmax(ceil(1000 * counter_error), 1) / 10);
    char *line = new_string("%s%s%s%s", name, *model ? ": " : "", model, check);
    print_wrapped(out, "", line);
    free(line);
}

static double counter_error(const struct sensor_row *sensor)
{
    return fabs(sensor->counter_joules / sensor->tally.joules - 1);
}

static void print_gpus_together(FILE *out, const struct profile *profile, size_t gpus, size_t hosts)
{
    const char *model = NULL;
    double error = 0;
    VEC_EACH (sensor, sensor_rows(profile)) {
        if (!sensor->part || !is_gpu(sensor))
            continue;
        model = !model || text_equal(model, sensor->model) ? sensor->model : "several models";
        error = isnan(counter_error(sensor)) ? INFINITY : fmax(error, counter_error(sensor));
    }
    char *name = new_string("%s GPU%s on %s host%s", format_count(gpus).text, gpus == 1 ? "" : "s",
                            format_count(hosts).text, hosts == 1 ? "" : "s");
    print_gpu_line(out, name, model ? model : "", error);
    free(name);
}

static void print_gpus(FILE *out, const struct profile *profile, const struct breakdown *sums)
{
    if (!sums->names_gpus)
        print_gpus_together(out, profile, sums->gpus, sums->gpu_hosts);
    VEC_EACH (sensor, sensor_rows(profile))
        if (sensor->part && is_gpu(sensor) && sums->names_gpus)
            print_gpu_line(out, sensor->tally.name, sensor->model, counter_error(sensor));
    if (sums->unused_gpus)
        fprintf(out, "not counted: %s on %zu GPU%s that the program did not use\n",
                format_si(sums->unused_j, "J").text, sums->unused_gpus,
                sums->unused_gpus == 1 ? "" : "s");
}

static void print_amount(FILE *out, const char **gap, const char *name, double joules)
{
    if (isnan(joules))
        return;
    fprintf(out, "%s%s %s", *gap, name, format_si(joules, "J").text);
    *gap = "   ";
}

/* "gpu0 4.10 kJ   gpu1 3.98 kJ   CPU 912 J   DRAM 120 J   rest of node 1.20 kJ" */
static void print_parts(FILE *out, const struct profile *profile, const struct breakdown *sums)
{
    const char *gap = "";
    double rest_j = profile->run.joules;
    VEC_EACH (sensor, sensor_rows(profile)) {
        rest_j -= sensor->part ? sensor->tally.joules : 0;
        if (!sensor->part || !is_gpu(sensor) || !sums->names_gpus)
            continue;
        char *name = text_printable(sensor->tally.name);
        print_amount(out, &gap, name, sensor->tally.joules);
        free(name);
    }
    print_amount(out, &gap, "GPUs", !sums->names_gpus ? sums->gpu_j : NAN);
    print_amount(out, &gap, "CPU", sums->cpu_j);
    print_amount(out, &gap, "DRAM", sums->dram_j);
    if (*gap)
        print_amount(out, &gap, "rest of node", sums->has_rest ? rest_j : NAN);
    if (*gap)
        fputc('\n', out);
}

static void print_replay(FILE *out, const struct profile *profile)
{
    const struct run_row *run = &profile->run;
    if (run->held_seconds > 0)
        fprintf(out, "--replay held the program for %s\n", format_seconds(run->held_seconds).text);
    if (isnan(run->self_check_ratio))
        return;
    double known_j = 0, predicted_j = 0;
    VEC_EACH (check, self_check_rows(profile)) {
        known_j += check->known_joules;
        predicted_j += check->predicted_joules;
    }
    fprintf(out,
            "self-check: the kernels add up to %.2f +- %.2f of the measured energy above idle "
            "(%.0f%% %s)\n",
            run->self_check_ratio, Z_95 * run->self_check_sd,
            predicted_j > 0 ? 100 * known_j / predicted_j : 0,
            replayed_rows(profile)->count ? "replayed" : "borrowed");
}

void headline_print(FILE *out, const struct profile *profile)
{
    const struct run_row *run = &profile->run;
    struct breakdown sums = break_down(profile);
    bool gpus_alone = isnan(sums.cpu_j) && isnan(sums.dram_j) && !sums.has_rest;
    char *command = text_printable(run->command);
    text_truncate(command, COMMAND_WIDTH, COMMAND_WIDTH / 2);
    fprintf(out, "%s   %s", command, format_seconds(run->seconds).text);
    free(command);
    if (!isnan(run->joules))
        fprintf(out, "   %s%s", format_si(run->joules, "J").text,
                gpus_alone ? " of GPU energy" : "");
    fputs(run->running                   ? "   (running)\n"
          : profile_is_complete(profile) ? "\n"
                                         : "   (incomplete)\n",
          out);
    if (*run->ending && run->exit_status != 0)
        fprintf(out, "the program %s\n", run->ending);

    if (!gpus_alone || (sums.gpus > 1 && sums.names_gpus))
        print_parts(out, profile, &sums);
    print_gpus(out, profile, &sums);
    if (!isnan(run->joules) && !run->imported && isnan(sums.cpu_j) && !sums.covers_cpu)
        fputs("CPU not measured: see `ergtrace doctor`\n", out);
    print_replay(out, profile);
    run_cost_print(out, profile);
}
