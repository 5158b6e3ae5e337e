/* The energy and time of a set of accounts, such as those of a region or of one instance. */
#pragma once

#include "attribute/analysis_sums.h"

#define WAITING_ERROR 0.02 /* of idle energy: relative, at 95% */

struct account_totals {
    double joules;
    double waiting_j, cpu_j, untraced_j; /* parts of `joules` */
    double ceded_j;                      /* as in struct credit */
    struct gap_margin gaps;
    double waiting_s, waiting_sd_j;
    double device_s; /* GPU time of its launches, with overlaps split evenly */
    double launches, launch_s, cpu_s;
    struct clock_sums clock;
};

void totals_add(struct account_totals *sum, const struct analysis *analysis, uint32_t account);
/* The same, without its share of the energy between launches. Even an account of launches has such
 * a share: the gaps in which they were queued. */
void totals_add_work(struct account_totals *sum, const struct analysis *analysis, uint32_t account);
/* NaN if no sensor measured any of these accounts. */
double totals_joules(const struct account_totals *totals, const struct analysis *analysis);
/* The GPUs' mean power over busy and waiting time. Without GPUs, the host's over `seconds`. */
double totals_watts(const struct account_totals *totals, double seconds);

/* The longest period among the sensors that have a domain. */
double analysis_longest_period_s(const struct analysis *analysis);
bool analysis_has_domain(const struct analysis *analysis, enum sensor_domain domain);
