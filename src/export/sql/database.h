/* The interface to an SQL database, which SQLite and PostgreSQL implement. */
#pragma once

#include "base/error.h"
#include "base/struct_json.h"
#include "base/vec.h"

struct sql_value {
    enum field_type type; /* all text is FIELD_STRING */
    union {
        int64_t integer; /* or a flag */
        double real;     /* NULL unless it is finite */
        char *text;      /* valid UTF-8 */
    };
};

/* A failure sets `error`, and all later calls do nothing. */
struct database {
    void (*execute)(struct database *database, const char *statement);
    /* Runs a query that returns a single integer. */
    int64_t (*query_int)(struct database *database, const char *query);
    /* `columns` is a quoted list in parentheses. Only add_row() may be called until end_rows(). */
    void (*begin_rows)(struct database *database, const char *table, const char *columns,
                       size_t count);
    void (*add_row)(struct database *database, const struct sql_value *values, size_t count);
    void (*end_rows)(struct database *database);
    /* Returns a query that counts the table's columns of that name. */
    char *(*column_query)(const char *table, const char *column);
    struct error *error;
};

typedef void sql_loader(struct database *database, const void *context);

struct sql_transaction {
    const char *destination; /* as the user gave it */
    sql_loader *load;
    const void *context;
    void (*tell)(const char *message);
};

/* Each runs `load` in one transaction. */
bool postgres_transact(const struct sql_transaction *transaction, struct error *error);
bool sqlite_transact(const struct sql_transaction *transaction, struct error *error);
