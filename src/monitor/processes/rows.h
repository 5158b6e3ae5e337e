/* The ledgers' estimates as tables, for every output. */
#pragma once

#include "monitor/state.h"
#include "table/table.h"

enum share_kind {
    SHARE_PROCESS,
    SHARE_MERGED,
    SHARE_IDLE,
    SHARE_UNASSIGNED,
    SHARE_WORKLOAD
};

struct share_row {
    char sensor[32];
    enum share_kind kind;
    int64_t pid; /* 0 if the row is no single process */
    char name[16];
    struct workload workload;
    bool running, is_estimate;
    double seconds, busy_s, watts, joules, low_joules, high_joules;
    enum basis basis;
    int64_t last_ns;
};

typedef VEC(struct share_row) share_rows;

extern const struct field process_columns[], workload_columns[];
/* Without the name, for outputs that other users read. */
extern const struct field *const public_process_columns;

/* For each GPU, its processes with the most energy first, and then the rest of its energy. */
share_rows process_rows(const struct monitor_state *state);
/* For each GPU, its Slurm jobs, pods and containers. */
share_rows workload_rows(const struct monitor_state *state);
/* Sorts the rows from `first` on, with the most energy first. */
void share_rows_sort(share_rows *rows, size_t first);

/* The process's name, or what else the row is. */
const char *share_row_title(const struct share_row *row);
const char *share_row_basis(const struct share_row *row);
/* Such as "job 1234, container 0a1b2c3d4e5f". The caller frees it. */
char *workload_title(const struct workload *workload);
