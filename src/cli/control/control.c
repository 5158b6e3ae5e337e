#include "base/clock.h"
#include "base/units.h"
#include "cli/command.h"
#include "record/control/client.h"

static struct control_order order = {.timeout_ns = 30 * NS_PER_S};
static bool quiet;

static const struct option_spec option_specs[] = {
    {"--for", 0, OPTION_END, &order.duration_ns, "TIME", "with start: stop again after this long",
     NULL},
    {"--timeout", 0, OPTION_END, &order.timeout_ns, "TIME",
     "wait at most this long for the confirmation (30s)", NULL},
    {"--quiet", 'q', OPTION_FLAG, &quiet, NULL, "print only errors", NULL},
    {0},
};

static const struct action {
    const char *name;
    bool switches;
    enum control_mode mode;
    const char *prefix;
} actions[] = {
    {"start", true, CONTROL_ON, ""},
    {"stop", true, CONTROL_OFF, ""},
    {"resume", true, CONTROL_SCHEDULED, "following the options of record; "},
    {"flush", false, CONTROL_SCHEDULED, "flushed; "},
};

static void print_outcome(const struct action *action, const struct control_outcome *outcome)
{
    printf("%stracing is %s", action->prefix, outcome->tracing ? "on" : "off");
    if (order.duration_ns)
        printf(" for %s", format_seconds(ns_to_s(order.duration_ns)).text);
    if (outcome->processes)
        printf(" in %s process%s", format_count((uint64_t)outcome->processes).text,
               outcome->processes == 1 ? "" : "es");
    if (outcome->recorders > 1)
        printf(" of %s ranks", format_count((uint64_t)outcome->recorders).text);
    if (outcome->tracing && outcome->tracing < outcome->recorders)
        printf(", except in %lld ranks", (long long)(outcome->recorders - outcome->tracing));
    if (!outcome->processes)
        fputs("; no process uses a GPU or regions yet", stdout);
    if (outcome->killed)
        printf("; not reached, because killed: %lld of the job's recorders",
               (long long)outcome->killed);
    putchar('\n');
}

static int run(char **operands)
{
    struct error error = {""};
    order.folder = operands[1] ? operands[0] : DEFAULT_RECORDING;
    int index = CHOOSE("action", operands[operands[1] ? 1 : 0], actions, COUNT_OF(actions), &error);
    if (index < 0)
        return fail_usage(&control_command, &error);
    const struct action *action = &actions[index];
    if (order.duration_ns && action->mode != CONTROL_ON) {
        error_set(&error, "--for goes only with start");
        return fail_usage(&control_command, &error);
    }
    order.switches = action->switches;
    order.mode = action->mode;
    struct control_outcome outcome;
    if (!control_send(&order, &outcome, &error))
        return fail(&error);
    if (!quiet)
        print_outcome(action, &outcome);
    return 0;
}

const struct command control_command = {
    .name = "control",
    .summary = "Switch the tracing of a running program on or off, or flush its recording.",
    .usage = "[OPTION...] [X.erg] start|stop|resume|flush",
    .examples = "  ergtrace record --stopped -o server.erg -- ./server &\n"
                "  ergtrace control server.erg start --for 10s\n"
                "  ergtrace control server.erg stop\n"
                "  ergtrace control server.erg flush\n",
    .details = "start and stop apply to all processes and ranks, also to those that start later.\n"
               "resume returns to the --delay, --duration and --every that record was given.\n"
               "flush makes all that was launched so far readable. Power is sampled throughout.\n",
    .options = option_specs,
    .min_operands = 1,
    .max_operands = 2,
    .run = run,
};
