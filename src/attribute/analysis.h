/* What the passes over a recording add up, before it is turned into rows. */
#pragma once

#include "attribute/account.h"
#include "attribute/instruction_samples.h"
#include "energy/estimator.h"
#include "report/profile.h"
#include "resolve/host_info.h"
#include "resolve/region_tree.h"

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

/* What a sensor's energy is split among. No two sensors with a domain overlap, and each is counted
 * or lies within one that is. */
enum sensor_domain {
    DOMAIN_NONE,
    DOMAIN_DEVICE, /* the launches on its GPU */
    DOMAIN_HOST,   /* the work on the CPU: it is a package, or memory */
};

/* Of a process's launches. */
struct process_sums {
    double calls, seconds, joules;
    double communication_s, communication_j;
    double computing_s; /* without communication, and other processes' turns */
};

struct host_analysis {
    struct host_info info;
    size_t instances_until;          /* where its own end, among those of the places */
    VEC(bool) counted;               /* by sensor: whether it is part of the total */
    VEC(enum sensor_domain) domains; /* by sensor */
    VEC(struct device_fit) fits;     /* by sensor */
    VEC(struct process_sums) processes;
};

struct analysis {
    struct recording *recording;
    const struct profile_options *options;
    VEC(struct host_analysis) hosts;
    struct intern symbols; /* their IDs number the kernels */
    VEC(struct kernel_count) kernels;
    struct ledger *ledger;
    struct places places;
    struct accounts accounts;
    struct instructions instructions;
    int64_t untimed_calls, unmeasured_calls, fenced_calls;
};

struct analysis analysis_create(struct recording *recording, const struct profile_options *options);
/* Both passes over all hosts, as far as the deadline allows. */
enum profile_extent analysis_run(struct analysis *analysis);
void analysis_free(struct analysis *analysis);

/* The steps of that. Those that return false were ended by the deadline. */
/* The metadata records alone, into the host_info. */
void analysis_read_metadata(const struct analysis *analysis, struct host_analysis *host,
                            const struct trace_host *source);
/* That and the samples, into the sensors. */
bool analysis_survey(struct analysis *analysis, struct host_analysis *host,
                     struct trace_host *source);
/* The launches, through an estimator for each counted sensor, into a analysis that has no others.
 */
bool analysis_attribute(struct analysis *analysis, struct host_analysis *host,
                        struct trace_host *source);
/* The same for the next of several hosts. */
bool analysis_add_host(struct analysis *analysis, size_t index);
bool analysis_has_workers(const struct analysis *analysis);
void analysis_run_on_workers(struct analysis *analysis);

static inline bool analysis_is_overdue(const struct analysis *analysis)
{
    return analysis->options->deadline_ns && clock_now_ns() > analysis->options->deadline_ns;
}
