#include "monitor/monitor.h"

#include <unistd.h>

#include "base/units.h"
#include "cli/command.h"
#include "monitor/log/columns.h"
#include "monitor/log/log.h"
#include "monitor/prometheus/http.h"
#include "monitor/work/exposition.h"
#include "sensor/discovery.h"
#include "sensor/selection.h"

#define MIN_INTERVAL_NS (100 * NS_PER_US)
#define MIN_WORK_INTERVAL_NS (50 * NS_PER_MS)
#define UNSET (-1)

static struct monitor_options options = {
    .interval_ns = UNSET, .duration_ns = UNSET, .work.interval_ns = UNSET, .tell = tell};
static const char *fields, *rotate, *format;
static struct tariff_options tariff_options;
static string_vec work_urls, work_metrics;
static struct server_kind named_server = {"the server"};

static const struct option_spec option_specs[] = {
    {"--interval", 'i', OPTION_DURATION, &options.interval_ns, "TIME",
     "between samples (10ms; 1s for JSON lines)", NULL},
    {"--duration", 'd', OPTION_DURATION, &options.duration_ns, "TIME",
     "stop after this long, rather than at Ctrl-C", NULL},
    {"--output", 'o', OPTION_TEXT, &options.output, "FILE",
     "CSV; a folder, for a dated file in it; X.erg, a recording; or -", NULL},
    {"--format", 0, OPTION_TEXT, &format, "FORMAT",
     "csv, or jsonl: JSON lines, with the processes, as LDMS takes them", NULL},
    {"--fields", 0, OPTION_TEXT, &fields, "LIST",
     "add memory-temp, power-limit, energy, clocks, utilization, or all", NULL},
    {"--sensors", 0, OPTION_TEXT, &options.sensors, "LIST",
     "read only these; `ergtrace doctor` lists them", NULL},
    {"--no-processes", 0, OPTION_FLAG, &options.no_processes, NULL,
     "do not estimate the energy of each GPU process", NULL},
    {"--rotate", 0, OPTION_TEXT, &rotate, "TIME|SIZE", "begin a new dated file after 1h, or 100MB",
     NULL},
    {"--keep", 0, OPTION_COUNT, &options.keep, "COUNT",
     "of this run's rotated files, keep only the newest", NULL},
    {"--prometheus", 0, OPTION_TEXT, &options.prometheus, "[ADDR:]PORT",
     "serve /metrics, on loopback unless an address is given", NULL},
    {"--json", 0, OPTION_TEXT, &options.json, "FILE", "also write the summary as JSON; - is stdout",
     NULL},
    {"--work-from", 0, OPTION_LIST, &work_urls, "URL",
     "give joules per token, from this LLM server's metrics", NULL},
    {"--work-interval", 0, OPTION_DURATION, &options.work.interval_ns, "TIME",
     "between reads of that server (1s)", NULL},
    {"--work-metric", 0, OPTION_LIST, &work_metrics, "KIND=NAME",
     "another server's metric of output, input, requests or running", NULL},
    {"--price", 0, OPTION_TEXT, &tariff_options.price, "PRICE", PRICE_HELP, NULL},
    {"--carbon", 0, OPTION_TEXT, &tariff_options.carbon, "GRAMS", CARBON_HELP, NULL},
    {"--pue", 0, OPTION_TEXT, &tariff_options.pue, "FACTOR", PUE_HELP, NULL},
    {0},
};

static bool parse_fields(struct error *error)
{
    string_vec words = selection_split(fields);
    VEC_EACH (word, &words) {
        int index = CHOOSE("field", *word, extra_fields, extra_field_count, error);
        options.extras |= index < 0 ? 0 : extra_fields[index].channels;
    }
    string_vec_free(&words);
    return !error_is_set(error);
}

static bool parse_rotate(struct error *error)
{
    static const struct {
        const char *suffix;
        double bytes;
    } units[] = {{"kB", 1e3}, {"KB", 1e3}, {"MB", 1e6}, {"GB", 1e9}};
    char *suffix;
    double count = strtod(rotate, &suffix);
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (text_equal(suffix, units[i].suffix) && count * units[i].bytes >= 1e3 && count < 1e9)
            options.rotate_bytes = (int64_t)(count * units[i].bytes);
    if (!options.output || text_equal(options.output, "-"))
        return error_set(error, "--rotate needs a file or a folder; name one with -o");
    return options.rotate_bytes ||
           (parse_duration(rotate, &options.rotate_ns, &(struct error){""}) &&
            options.rotate_ns >= 100 * NS_PER_MS) ||
           error_set(error,
                     "--rotate takes a time of at least 100ms, like 1h, or a size of at least 1kB, "
                     "like 100MB; not '%s'",
                     rotate);
}

static bool parse_work_metric(const char *text, struct error *error)
{
    static const char *const kinds[] = {[WORK_INPUT] = "input",
                                        [WORK_OUTPUT] = "output",
                                        [WORK_REQUESTS] = "requests",
                                        [WORK_RUNNING] = "running"};
    const char *equals = strchr(text, '=');
    if (!equals || !selector_is_valid(equals + 1))
        return error_set(error,
                         "--work-metric takes KIND=NAME, like output=tokens_total or "
                         "'output=tokens_total{phase=\"decode\"}'; not '%s'",
                         text);
    char *kind = new_string("%.*s", (int)(equals - text), text);
    int metric = choose("kind of metric", kind, kinds, sizeof *kinds, COUNT_OF(kinds), error);
    free(kind);
    if (metric < 0)
        return false;
    if (named_server.selectors[metric])
        return error_set(error, "--work-metric names %s twice; give each kind once", kinds[metric]);
    named_server.selectors[metric] = equals + 1;
    options.work.named = &named_server;
    return true;
}

static bool parse_work(struct error *error)
{
    struct work_options *work = &options.work;
    if (!work_urls.count)
        return (!work_metrics.count && work->interval_ns == UNSET) ||
               error_set(error, "--work-metric and --work-interval need --work-from URL");
    if (work_urls.count > 1)
        return error_set(error, "--work-from takes one server; run a monitor for each, and give "
                                "it that server's GPUs with --sensors");
    work->interval_ns = work->interval_ns == UNSET ? NS_PER_S : work->interval_ns;
    if (work->interval_ns < MIN_WORK_INTERVAL_NS)
        return error_set(error, "--work-interval must be at least 50ms");
    VEC_EACH (text, &work_metrics)
        if (!parse_work_metric(*text, error))
            return false;
    if (work->named && !work->named->selectors[WORK_OUTPUT])
        return error_set(error, "name the counter of output tokens too: --work-metric output=NAME");
    return endpoint_parse(&work->endpoint, work_urls.items[0], error);
}

static bool is_stdout(const char *path)
{
    return path && text_equal(path, "-");
}

static bool parse_format(struct error *error)
{
    static const char *const formats[] = {"csv", "jsonl"};
    options.json_lines = options.output && text_ends_with(options.output, json_lines_format.suffix);
    if (format) {
        int index = choose("format", format, formats, sizeof *formats, COUNT_OF(formats), error);
        if (index < 0)
            return false;
        options.json_lines = index == 1;
        options.output = options.output ? options.output : "-";
        if (log_is_recording(options.output))
            return error_set(
                error,
                "%s would be a recording; leave --format out, or choose another name with -o",
                options.output);
    }
    if (options.interval_ns == UNSET)
        options.interval_ns = options.json_lines ? NS_PER_S : 10 * NS_PER_MS;
    return !options.json_lines || !fields ||
           error_set(
               error,
               "--fields adds columns to CSV, and JSON lines have fixed members; leave it out");
}

static bool check_options(struct error *error)
{
    if (!parse_format(error))
        return false;
    if (options.interval_ns < MIN_INTERVAL_NS)
        return error_set(error, "the interval must be at least 100us; try -i 1ms");
    if (options.duration_ns == 0)
        return error_set(error, "the duration must be above 0; leave -d out to run until Ctrl-C");
    options.duration_ns = MAX(options.duration_ns, 0);
    if (options.keep && !rotate)
        return error_set(error, "--keep needs --rotate, such as --rotate 1h");
    if (options.json && options.output && text_equal(options.json, options.output))
        return error_set(error, "--json and -o name the same place; give each its own");
    return (!fields || parse_fields(error)) && (!rotate || parse_rotate(error)) &&
           (!options.prometheus || http_address_is_valid(options.prometheus, error)) &&
           sensor_selection_is_valid(options.sensors, error) &&
           tariff_load(&options.tariff, tariff_options, error) && parse_work(error);
}

/* A job in the background must not draw over the shell. */
static bool can_draw(void)
{
    const char *terminal = getenv("TERM");
    pid_t foreground = tcgetpgrp(STDOUT_FILENO);
    return isatty(STDOUT_FILENO) && !(terminal && text_equal(terminal, "dumb")) &&
           (foreground <= 0 || foreground == getpgrp());
}

static int run(char **operands)
{
    (void)operands;
    struct error error = {""};
    if (!check_options(&error))
        return fail_usage(&monitor_command, &error);
    options.live = can_draw() && !is_stdout(options.output) && !is_stdout(options.json);
    if (!options.output && !options.live && !options.prometheus && !options.json)
        options.output = "-";
    bool worked = monitor_run(&options, &error);
    endpoint_free(&options.work.endpoint);
    return worked ? 0 : fail(&error);
}

const struct command monitor_command = {
    .name = "monitor",
    .summary = "Log, draw or serve the power of every sensor, at 100 Hz.",
    .usage = "[OPTION...]",
    .examples = "  ergtrace monitor\n"
                "  ergtrace monitor -d 60s -o power.csv\n"
                "  ergtrace monitor -o logs/ --fields energy,clocks --rotate 1h --keep 24\n"
                "  ergtrace monitor -i 1s --prometheus 19400\n"
                "  ergtrace monitor --format jsonl\n"
                "  ergtrace monitor --work-from localhost:8000 --sensors gpu0 --json tokens.json\n",
    .details =
        "On a terminal it draws a live view, and into a pipe it writes CSV. At the end it\n"
        "prints to stderr the rate that it achieved, and each sensor's energy and peaks.\n"
        "It also estimates the energy of each process on an NVIDIA GPU, and names its Slurm job,\n"
        "pod or container.\n"
        "--work-from knows vLLM, SGLang, llama.cpp and TGI. It sends ERGTRACE_WORK_API_KEY as\n"
        "the API key, if that is set.\n",
    .options = option_specs,
    .run = run,
};
