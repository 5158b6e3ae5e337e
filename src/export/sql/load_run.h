/* Recordings as SQL tables, the same in every database. docs/databases.md has the schema. */
#pragma once

#include "export/exporter.h"
#include "export/sql/database.h"

/* Loads the job's recordings. One that is there already is left as it is. */
struct sql_transaction sql_transaction_of(const struct export_job *job);
