/* The tables that have a row for each event. Times are seconds from the start of the run. */
#pragma once

#include "export/sql/sql_table.h"
#include "report/profile.h"

struct sql_run {
    int64_t id;
    struct recording *recording;
    const struct profile *profile;
    const struct analysis_options *options;
};

void sql_events_load(struct database *database, const struct sql_run *run);
