/* What the passes over a recording add up, before it is turned into rows. */
#pragma once

#include "energy/estimator.h"
#include "profile/account.h"
#include "profile/instructions.h"
#include "profile/places.h"
#include "profile/profile.h"
#include "profile/roster.h"

#define DITHER_ROW "[dither]"
#define IDLE_ROW "[idle]"
#define SHARED_ROW "[idle or other processes]"
#define HOST_ROW "[host]"
#define UNTRACED_ROW "[untraced]"

#define SHOWN_PERIODS 5.0 /* for a sensor simply to show what goes on */

struct kernel_count {
    enum activity_kind kind;
    enum launch_role role;
    int64_t calls, graph_calls;
    double seconds, bytes;
    double measured_s;           /* the part of its time that a sensor covered */
    struct launch_config config; /* of the site that took longest */
    double config_s;
};

/* What a sensor's energy is split among. No two sensors with a duty overlap, and each is counted or
 * lies within one that is. */
enum gauge_duty {
    DUTY_NONE,
    DUTY_DEVICE, /* the launches on its GPU */
    DUTY_HOST,   /* the work on the CPU: it is a package, or memory */
};

/* Of a process's launches. */
struct process_sums {
    double calls, seconds, joules;
    double communication_s, communication_j;
    double computing_s; /* without communication, and other processes' turns */
};

struct host_census {
    struct roster roster;
    size_t instances_until;      /* where its own end, among those of the places */
    VEC(bool) counted;           /* by gauge: whether it is part of the total */
    VEC(enum gauge_duty) duties; /* by gauge */
    VEC(struct device_fit) fits; /* by gauge */
    VEC(struct process_sums) processes;
};

struct census {
    struct recording *recording;
    const struct profile_options *options;
    VEC(struct host_census) hosts;
    struct intern symbols; /* their IDs number the kernels */
    VEC(struct kernel_count) kernels;
    struct ledger *ledger;
    struct places places;
    struct accounts accounts;
    struct instructions instructions;
    int64_t untimed_calls, unmeasured_calls, fenced_calls;
};

struct census census_create(struct recording *recording, const struct profile_options *options);
/* Both passes over all hosts, as far as the deadline allows. */
enum profile_extent census_take(struct census *census);
void census_free(struct census *census);

/* The steps of that. Those that return false were ended by the deadline. */
/* The facts alone, into the roster. */
void census_call_roll(const struct census *census, struct host_census *host,
                      const struct trace_host *source);
/* That and the samples, into the gauges. */
bool census_survey(struct census *census, struct host_census *host, struct trace_host *source);
/* The launches, through an estimator for each counted gauge, into a census that has no others. */
bool census_attribute(struct census *census, struct host_census *host, struct trace_host *source);
/* The same for the next of several hosts. */
bool census_add_host(struct census *census, size_t index);
bool census_has_crew(const struct census *census);
void census_take_with_crew(struct census *census);

static inline bool census_is_overdue(const struct census *census)
{
    return census->options->deadline_ns && clock_now_ns() > census->options->deadline_ns;
}
