/* Adds recordings to the schema `ergtrace` of a PostgreSQL database, by COPY and in one
 * transaction. libpq is opened at run time, so that ergtrace runs where it is absent. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/os/dlsym_table.h"
#include "export/sql/load_run.h"

#define SEND_BYTES 65536

/* From libpq-fe.h, whose numbers do not change. */
enum {
    CONNECTION_OK = 0,
    PGRES_COMMAND_OK = 1,
    PGRES_TUPLES_OK = 2,
    PGRES_COPY_IN = 4,
};

struct pg_conn;
struct pg_result;

static struct {
    struct pg_conn *(*PQconnectdbParams)(const char *const *keywords, const char *const *values,
                                         int expand_dbname);
    int (*PQstatus)(const struct pg_conn *);
    char *(*PQerrorMessage)(const struct pg_conn *);
    char *(*PQdb)(const struct pg_conn *);
    void (*PQfinish)(struct pg_conn *);
    struct pg_result *(*PQexec)(struct pg_conn *, const char *);
    struct pg_result *(*PQgetResult)(struct pg_conn *);
    int (*PQresultStatus)(const struct pg_result *);
    char *(*PQgetvalue)(const struct pg_result *, int row, int column);
    void (*PQclear)(struct pg_result *);
    int (*PQputCopyData)(struct pg_conn *, const char *bytes, int size);
    int (*PQputCopyEnd)(struct pg_conn *, const char *complaint);
} pq;

struct server {
    struct database database;
    struct pg_conn *connection;
    VEC(char) unsent;
};

static bool open_library(struct error *error)
{
#define SYMBOL(name)                                                                               \
    {                                                                                              \
#name, &pq.name                                                                            \
    }
    const struct symbol symbols[] = {
        SYMBOL(PQconnectdbParams), SYMBOL(PQstatus), SYMBOL(PQerrorMessage), SYMBOL(PQdb),
        SYMBOL(PQfinish),          SYMBOL(PQexec),   SYMBOL(PQgetResult),    SYMBOL(PQresultStatus),
        SYMBOL(PQgetvalue),        SYMBOL(PQclear),  SYMBOL(PQputCopyData),  SYMBOL(PQputCopyEnd)};
    void *library = dlopen("libpq.so.5", RTLD_NOW);
    const char *problem = library ? symbols_load(library, symbols, COUNT_OF(symbols)) : dlerror();
    return !problem ||
           error_set(
               error,
               "cannot use PostgreSQL's client library (%s); install libpq5 or libpq, or export "
               "from a machine that has it",
               problem);
}

static bool is_ok(const struct database *database)
{
    return !error_is_set(database->error);
}

static bool fail(const struct server *server)
{
    const char *message = pq.PQerrorMessage(server->connection);
    return error_set(server->database.error,
                     "PostgreSQL: %.*s; nothing was loaded. Check -o, such as "
                     "postgresql://USER@HOST/DATABASE, and PGPASSWORD",
                     (int)strcspn(message, "\n"), message);
}

/* Frees the result. Returns its first value, if it has rows. */
static int64_t expect(const struct server *server, struct pg_result *result, int status)
{
    int64_t answer = 0;
    if (pq.PQresultStatus(result) != status)
        fail(server);
    else if (status == PGRES_TUPLES_OK)
        answer = strtoll(pq.PQgetvalue(result, 0, 0), NULL, 10);
    pq.PQclear(result);
    return answer;
}

static int64_t send_statement(struct database *database, const char *statement, int status)
{
    const struct server *server = (struct server *)database;
    return is_ok(database) ? expect(server, pq.PQexec(server->connection, statement), status) : 0;
}

static void execute(struct database *database, const char *statement)
{
    send_statement(database, statement, PGRES_COMMAND_OK);
}

static int64_t query_int(struct database *database, const char *query)
{
    return send_statement(database, query, PGRES_TUPLES_OK);
}

static void begin_rows(struct database *database, const char *table, const char *columns,
                       size_t count)
{
    (void)count;
    char *statement = new_string("COPY \"%s\" %s FROM STDIN", table, columns);
    send_statement(database, statement, PGRES_COPY_IN);
    free(statement);
}

static void send_rows(struct server *server)
{
    if (is_ok(&server->database) && server->unsent.count &&
        pq.PQputCopyData(server->connection, server->unsent.items, (int)server->unsent.count) != 1)
        fail(server);
    server->unsent.count = 0;
}

/* In COPY's text format. */
static void add_value(struct server *server, const struct sql_value *value)
{
    static const char special[] = "\\\t\n\r", escapes[] = "\\tnr";
    char number[32] = "\\N";
    if (value->type == FIELD_INTEGER || value->type == FIELD_FLAG)
        snprintf(number, sizeof number, "%" PRId64, value->integer);
    else if (value->type == FIELD_REAL && isfinite(value->real))
        snprintf(number, sizeof number, "%.15g", value->real);
    bool is_text = value->type == FIELD_STRING;
    for (const char *c = is_text ? value->text : number; *c; c++) {
        const char *found = is_text ? strchr(special, *c) : NULL;
        if (found)
            VEC_PUSH(&server->unsent, '\\');
        VEC_PUSH(&server->unsent, *(found ? &escapes[found - special] : c));
    }
}

static void add_row(struct database *database, const struct sql_value *values, size_t count)
{
    struct server *server = (struct server *)database;
    for (size_t i = 0; i < count; i++) {
        add_value(server, &values[i]);
        VEC_PUSH(&server->unsent, i + 1 < count ? '\t' : '\n');
    }
    if (server->unsent.count >= SEND_BYTES)
        send_rows(server);
}

static void end_rows(struct database *database)
{
    struct server *server = (struct server *)database;
    send_rows(server);
    if (!is_ok(database) || (pq.PQputCopyEnd(server->connection, NULL) != 1 && !fail(server)))
        return;
    for (struct pg_result *result; (result = pq.PQgetResult(server->connection));)
        expect(server, result, PGRES_COMMAND_OK);
}

static char *column_query(const char *table, const char *column)
{
    return new_string("SELECT count(*) FROM pg_attribute WHERE attrelid = "
                      "to_regclass('ergtrace.\"%s\"') AND attname = '%s'",
                      table, column);
}

static void load(struct server *server, const struct sql_transaction *transaction)
{
    struct database *database = &server->database;
    execute(database, "BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL search_path = ergtrace");
    /* The lock serialises loaders, since each may create tables and allocates the next run ID. */
    query_int(database, "SELECT count(*) FROM pg_advisory_xact_lock(hashtext('ergtrace'))");
    if (!query_int(database, "SELECT count(*) FROM pg_namespace WHERE nspname = 'ergtrace'"))
        execute(database, "CREATE SCHEMA ergtrace");
    transaction->load(database, transaction->context);
    execute(database, "COMMIT");
    if (is_ok(database)) {
        char *message = new_string("loaded into the schema ergtrace of the database %s",
                                   pq.PQdb(server->connection));
        transaction->tell(message);
        free(message);
    }
}

bool postgres_transact(const struct sql_transaction *transaction, struct error *error)
{
    if (!open_library(error))
        return false;
    /* libpq expands `dbname`: it overrides earlier keywords, and later keywords override it. */
    const char *const keywords[] = {"connect_timeout", "fallback_application_name", "dbname",
                                    "client_encoding", NULL};
    const char *const values[] = {getenv("PGCONNECT_TIMEOUT") ? "" : "30", "ergtrace",
                                  transaction->destination, "UTF8", NULL};
    struct server server = {
        {execute, query_int, begin_rows, add_row, end_rows, column_query, error},
        pq.PQconnectdbParams(keywords, values, true)};
    if (pq.PQstatus(server.connection) == CONNECTION_OK)
        load(&server, transaction);
    else
        fail(&server);
    pq.PQfinish(server.connection);
    VEC_FREE(&server.unsent);
    return !error_is_set(error);
}

static bool write_database(const struct export_job *job, struct error *error)
{
    struct sql_transaction transaction = sql_transaction_of(job);
    return postgres_transact(&transaction, error);
}

const struct exporter postgres_exporter = {"postgres", NULL, write_database,
                                           .accepts_several = true};
