/* Adds recordings to an SQLite file, in one transaction. */
#include <math.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "export/sql/load_run.h"

#define APPLICATION_ID "1163020116" /* "ERGT" */
#define WAIT_FOR_LOCK_MS 60000

struct file {
    struct database database;
    const char *path;
    sqlite3 *connection;
    sqlite3_stmt *insert;
};

static bool is_ok(const struct database *database)
{
    return !error_is_set(database->error);
}

static bool check(struct file *file, int status)
{
    return status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE ||
           error_set(file->database.error, "cannot write %s: %s; choose another place with -o",
                     file->path, sqlite3_errmsg(file->connection));
}

static void execute(struct database *database, const char *statement)
{
    struct file *file = (struct file *)database;
    if (is_ok(database))
        check(file, sqlite3_exec(file->connection, statement, NULL, NULL, NULL));
}

static int64_t query_int(struct database *database, const char *query)
{
    struct file *file = (struct file *)database;
    sqlite3_stmt *statement = NULL;
    bool answered =
        is_ok(database) &&
        check(file, sqlite3_prepare_v2(file->connection, query, -1, &statement, NULL)) &&
        check(file, sqlite3_step(statement));
    int64_t answer = answered ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_finalize(statement);
    return answer;
}

static void begin_rows(struct database *database, const char *table, const char *columns,
                       size_t count)
{
    struct file *file = (struct file *)database;
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendf(text, "INSERT INTO \"%s\" %s VALUES (", table, columns);
    for (size_t i = 0; i < count; i++)
        sqlite3_str_appendall(text, i + 1 < count ? "?, " : "?)");
    char *statement = sqlite3_str_finish(text);
    if (is_ok(database))
        check(file, sqlite3_prepare_v2(file->connection, statement, -1, &file->insert, NULL));
    sqlite3_free(statement);
}

static int bind_value(sqlite3_stmt *insert, int place, const struct sql_value *value)
{
    if (value->type == FIELD_STRING)
        return sqlite3_bind_text(insert, place, value->text, -1, SQLITE_STATIC);
    if (value->type != FIELD_REAL)
        return sqlite3_bind_int64(insert, place, value->integer);
    return isfinite(value->real) ? sqlite3_bind_double(insert, place, value->real)
                                 : sqlite3_bind_null(insert, place);
}

static void add_row(struct database *database, const struct sql_value *values, size_t count)
{
    struct file *file = (struct file *)database;
    for (size_t i = 0; i < count && is_ok(database); i++)
        check(file, bind_value(file->insert, (int)i + 1, &values[i]));
    if (is_ok(database) && check(file, sqlite3_step(file->insert)))
        sqlite3_reset(file->insert);
}

static void end_rows(struct database *database)
{
    struct file *file = (struct file *)database;
    sqlite3_finalize(file->insert);
    file->insert = NULL;
}

static char *column_query(const char *table, const char *column)
{
    return new_string("SELECT count(*) FROM pragma_table_info('%s') WHERE name = '%s'", table,
                      column);
}

/* Refuses another application's database, whose tables might have the same names as ours. */
static void claim(struct file *file)
{
    struct database *database = &file->database;
    if (query_int(database,
                  "SELECT application_id = " APPLICATION_ID " FROM pragma_application_id"))
        return;
    if (query_int(database, "SELECT count(*) FROM sqlite_master"))
        error_set(database->error, "%s is another program's database; give -o a new name",
                  file->path);
    execute(database, "PRAGMA application_id = " APPLICATION_ID);
}

bool sqlite_transact(const struct sql_transaction *transaction, struct error *error)
{
    if (text_equal(transaction->destination, "-"))
        return error_set(error, "a database cannot go to stdout; give -o a file");
    struct file file = {{execute, query_int, begin_rows, add_row, end_rows, column_query, error},
                        transaction->destination};
    /* The "./" stops SQLite from reading the name as a URI or as ":memory:". */
    char *path = new_string("%s%s", *file.path == '/' ? "" : "./", file.path);
    bool existed = access(path, F_OK) == 0;
    if (check(&file, sqlite3_open(path, &file.connection)))
        sqlite3_busy_timeout(file.connection, WAIT_FOR_LOCK_MS);
    execute(&file.database, "BEGIN IMMEDIATE");
    claim(&file);
    transaction->load(&file.database, transaction->context);
    execute(&file.database, "COMMIT");
    sqlite3_close(file.connection);
    if (!existed && error_is_set(error))
        unlink(path);
    free(path);
    return !error_is_set(error);
}

static bool write_file(const struct export_job *job, struct error *error)
{
    struct sql_transaction transaction = sql_transaction_of(job);
    return sqlite_transact(&transaction, error);
}

const struct exporter sqlite_exporter = {"sqlite", ".sqlite", write_file, .accepts_several = true};
