#include <signal.h>
#include <unistd.h>

#include "base/os/stop_signal.h"
#include "cli/command.h"
#include "table/terminal/screen.h"
#include "top/top.h"

#define MIN_INTERVAL_NS (100 * NS_PER_MS)
#define DEFAULT_ROWS 20

static struct top_options options = {.interval_ns = NS_PER_S, .max_rows = DEFAULT_ROWS};
static const char *by, *sort = "energy", *last = "10s", *format = "table";
static bool batch;

static const struct option_spec option_specs[] = {
    {"--last", 0, OPTION_TEXT, &last, "TIME", "the length of the window: 10s by default, or `all`",
     NULL},
    {"--until", 0, OPTION_END, &options.until_ns, "TIME",
     "end the window at this time of the run, and not at its end", NULL},
    {"--by", 0, OPTION_TEXT, &by, "VIEW", "what to list; plain frames take several, as in a,b",
     NULL},
    {"--into", 0, OPTION_LIST, &options.into, "NAME",
     "open this region, tenant or job; repeat it to go deeper", NULL},
    {"--all-kernels", 0, OPTION_FLAG, &options.all_kernels, NULL,
     "list the open region's kernels, at any depth", NULL},
    {"--sort", 0, OPTION_TEXT, &sort, "COLUMN", "energy (the default), or another column below",
     NULL},
    {"--interval", 'i', OPTION_DURATION, &options.interval_ns, "TIME",
     "between refreshes; 1s by default", NULL},
    {"--batch", 'b', OPTION_FLAG, &batch, NULL, "print plain frames, as without a terminal", NULL},
    {"--frames", 'n', OPTION_COUNT, &options.frames, "COUNT", "print at most so many plain frames",
     NULL},
    {"--rows", 0, OPTION_COUNT, &options.max_rows, "N",
     "in a plain frame, sum all but N rows; 20 by default", NULL},
    {"--format", 0, OPTION_TEXT, &format, "FORMAT",
     "table, or jsonl: JSON lines, as LDMS takes them", NULL},
    {0},
};

static bool parse_views(struct error *error)
{
    char *list = copy_string(by), *rest = list;
    for (const char *name; !error_is_set(error) && (name = strsep(&rest, ","));) {
        int tab = CHOOSE("view", name, top_tabs, TAB_COUNT, error);
        if (tab >= 0)
            VEC_PUSH(&options.tabs, (enum tab)tab);
    }
    free(list);
    return !error_is_set(error);
}

static bool parse_sort(struct error *error)
{
    const char *names[COLUMN_COUNT];
    enum column sortable[COLUMN_COUNT];
    size_t count = 0;
    for (enum column column = 0; column < COLUMN_COUNT; column++)
        if (top_columns[column].sorts) {
            names[count] = top_columns[column].heading;
            sortable[count++] = column;
        }
    /* These two order the rows as the energy does. */
    bool is_energy = text_equal(sort, "watts") || text_equal(sort, "share");
    int index = choose("column", is_energy ? "energy" : sort, names, sizeof *names, count, error);
    options.sort = index < 0 ? COLUMN_ENERGY : sortable[index];
    return index >= 0;
}

static bool parse_last(struct error *error)
{
    return text_equal(last, "all") ||
           (parse_duration(last, &options.last_ns, error) &&
            (options.last_ns > 0 || error_set(error, "--last needs a time above 0, or `all`")));
}

static bool parse_format(struct error *error)
{
    static const char *const formats[] = {"table", "jsonl"};
    int index = choose("format", format, formats, sizeof *formats, COUNT_OF(formats), error);
    options.json_lines = index == 1;
    return index >= 0;
}

static bool check_options(struct error *error)
{
    if (!parse_views(error) || !parse_sort(error) || !parse_last(error) || !parse_format(error))
        return false;
    if (options.interval_ns < MIN_INTERVAL_NS)
        return error_set(error, "--interval must be at least 100ms");
    if (options.all_kernels && !options.into.count)
        return error_set(error, "--all-kernels needs a region, as in --by region --into step");
    enum tab tab = options.tabs.items[0];
    bool opens = tab != TAB_KERNELS && tab != TAB_REQUESTS && tab != TAB_PROCESSES;
    return !options.into.count || (opens && options.tabs.count == 1) ||
           error_set(error, "--into goes with one of --by region, work, tenant and job");
}

static int fail_without_recording(const struct watcher *watcher, bool was_named)
{
    if (was_named || access(DEFAULT_RECORDING, F_OK) == 0)
        return fail(&watcher->status.problem);
    tell("there is no " DEFAULT_RECORDING " here, and `top` shows a recording");
    fputs("  ergtrace record -- PROGRAM   starts one; then run `ergtrace top` in another terminal\n"
          "  ergtrace top X.erg           shows one that is elsewhere\n"
          "  ergtrace monitor             shows the power of processes that are not recorded\n",
          stderr);
    return STATUS_FAILURE;
}

static int run(char **operands)
{
    struct error error = {""};
    by = by ? by : operands[0] && operands[1] ? "job" : "kernel";
    if (!check_options(&error))
        return fail_usage(&top_command, &error);
    static const char *const usual[] = {DEFAULT_RECORDING, NULL};
    struct watcher watcher = {*operands ? (const char *const *)operands : usual};
    if (!watcher_find_recording(&watcher))
        return fail_without_recording(&watcher, *operands);

    stop_listen();
    bool plain = batch || options.frames || options.json_lines || !screen_can_draw() ||
                 !isatty(STDIN_FILENO);
    if (plain)
        signal(SIGPIPE, SIG_DFL); /* so that `top | head` ends quietly */
    bool worked = (plain ? top_run_in_batch : top_run_on_terminal)(&options, watcher, &error);
    VEC_FREE(&options.tabs);
    return worked ? 0 : fail(&error);
}

const struct command top_command = {
    .name = "top",
    .summary = "Watch where the energy of a running recording goes.",
    .usage = "[X.erg...] [OPTION...]",
    .examples = "  ergtrace top\n"
                "  ergtrace top server.erg --by tenant --last 60s\n"
                "  ergtrace top train.erg serve.erg\n"
                "  ergtrace top -n 1 --by region --into step\n"
                "  ergtrace top --format jsonl -i 10s --by kernel,work\n",
    .details =
        "Views: kernel, region, work (joules per unit), request, tenant, process, job.\n"
        "Columns to sort by: name, calls, time, energy, busy, work, each, latency, TTFT.\n"
        "On a terminal, ? lists the keys. An ended recording shows its last window, and the\n"
        "arrows go back in time. `ergtrace monitor` shows processes that are not recorded.\n",
    .options = option_specs,
    .max_operands = SIZE_MAX,
    .run = run,
};
