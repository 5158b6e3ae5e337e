/* Folders of results as SQL tables. docs/databases.md has the schema. */
#pragma once

#include "bench/results/results.h"
#include "export/sql/database.h"

struct results_batch {
    const struct results *sides;
    char *const *folders;
    size_t count;
    void (*tell)(const char *message);
};

/* Loads a results_batch. Skips a folder whose results are already in the database. */
sql_loader results_load_into;
