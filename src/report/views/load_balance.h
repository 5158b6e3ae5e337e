/* What the views of processes and of hosts share: waiting, communication and imbalance. */
#pragma once

#include "report/view.h"

struct load_balance {
    double waiting_joules, waiting_seconds;             /* of its GPUs, between launches */
    double communication_joules, communication_seconds; /* included in its launches' totals */
    double imbalance; /* by how much `busy_s` exceeds the mean: 0.1 is 10% */
    /* Compute time per GPU; NaN without launches. Communication is excluded, since it absorbs the
     * waiting of ranks that are early. It is not a column. */
    double busy_s;
};

/* The rows of both views begin with these. */
struct job_row {
    struct tally tally;
    struct load_balance balance;
};

#define BALANCE(member, heading, unit)                                                             \
    COLUMN_AS(#member, struct job_row, balance.member, heading, unit)
/* clang-format off */
#define BALANCE_COLUMNS                                                                            \
    BALANCE(waiting_joules, "waiting", UNIT_JOULES), BALANCE(waiting_seconds, NULL, UNIT_SECONDS), \
    BALANCE(communication_joules, "comm", UNIT_JOULES),                                            \
    BALANCE(communication_seconds, NULL, UNIT_SECONDS), BALANCE(imbalance, NULL, UNIT_NONE)
#define BALANCE_LAYOUT                                                                             \
    {"waiting_joules"}, {"communication_joules", .write = balance_write_communication},            \
    {.heading = "imbalance", .write = balance_write_imbalance}
/* clang-format on */

/* NaN for launches that no sensor saw, and otherwise `joules`. */
double joules_if_measured(const struct profile *profile, double joules, bool launched);
struct load_balance balance_of(const struct profile *profile, const struct process_sums *sums);
void balance_add_waiting(struct load_balance *balance, const struct device_fit *fit,
                         enum device_state state, double share);
/* Sets the imbalance of all rows, which lie `row_size` bytes apart. */
void balance_compare(void *rows, size_t count, size_t row_size);

void balance_write_communication(struct text_table *table, const void *row);
void balance_write_imbalance(struct text_table *table, const void *row);
/* The index of the row with the largest imbalance, or 0. */
size_t balance_busiest(const struct table *rows);
/* The lines below the table. `busiest` names that row. */
void balance_print_summary(FILE *out, const struct table *rows, const char *busiest,
                           double total_joules);
