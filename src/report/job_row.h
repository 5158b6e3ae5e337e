/* The rows that show how a job's work was spread. */
#pragma once

#include "report/tally.h"

/* What a process or a host spent on waiting, and how its work compares. */
struct balance {
    double waiting_joules, waiting_seconds;             /* of its GPUs, between launches */
    double communication_joules, communication_seconds; /* part of its launches' */
    double imbalance;         /* how much longer than the mean its other launches ran: 0.1 is 10% */
    double computing_seconds; /* what that compares; no column */
};

struct process_row {
    struct tally tally;
    double pid, rank;
    const char *host;
    struct balance balance;
};

struct host_row {
    struct tally tally; /* the calls and time of its launches; all its counted energy */
    const char *ranks;  /* such as "0-3,8" */
    int64_t processes, gpus;
    double run_seconds, watts, launch_joules;
    struct balance balance;
    const char *status; /* "complete", "cut off" where a recorder was, "lost" where all were */
};

extern const struct field process_columns[], host_columns[];
