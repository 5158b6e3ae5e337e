/* Loads recordings into any SQL database. docs/databases.md has the schema. */
#pragma once

#include "export/exporter.h"
#include "export/sql/database.h"

/* A transaction that loads the job's recordings, and skips any that the database already has. */
struct sql_transaction sql_transaction_of(const struct export_job *job);
