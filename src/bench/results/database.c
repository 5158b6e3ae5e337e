#include "bench/results/database.h"

#include <inttypes.h>

#include "base/hash.h"
#include "export/sql/sql_table.h"

struct folder_row {
    const char *name, *host, *gpu;
    char digest[17];
};

#define FOLDER(member) FIELD(struct folder_row, member)

static const struct field folder_columns[] = {
    FOLDER(name), FOLDER(host), FOLDER(gpu), FOLDER(digest), {0}};
static const struct sql_table folders_table = {"bench_folders", folder_columns};

static void load_table(struct database *database, struct table from, int64_t id)
{
    char *name = new_string("bench_%s", from.name);
    from.name = name;
    sql_table_load(database, from, id);
    free(name);
}

static void load_new(struct database *database, const struct results *results,
                     const struct folder_row *row)
{
    int64_t id =
        database->query_int(database, "SELECT coalesce(max(run_id), 0) + 1 FROM bench_folders");
    struct sql_rows rows = sql_rows_begin(database, &folders_table, id);
    sql_rows_add(&rows, row);
    sql_rows_end(&rows);
    for (enum results_table table = 0; table < RESULTS_TABLES; table++)
        if (table != RESULTS_PLOTS)
            load_table(database, results_table(results, table), id);
}

static void load_once(struct database *database, const struct results_batch *batch, size_t index)
{
    const struct results *results = &batch->sides[index];
    char *path = realpath(batch->folders[index], NULL);
    char *content = json_dumps(results->loaded, JSON_COMPACT);
    struct folder_row row = {path ? strrchr(path, '/') + 1 : batch->folders[index], results->host,
                             results->gpu};
    snprintf(row.digest, sizeof row.digest, "%016" PRIx64, hash_bytes(content, strlen(content)));
    char *query = new_string(
        "SELECT coalesce(max(run_id), 0) FROM bench_folders WHERE digest = '%s'", row.digest);
    int64_t known_id = database->query_int(database, query);
    char *message =
        new_string("%s is there already, as run %" PRId64, batch->folders[index], known_id);
    if (known_id)
        batch->tell(message);
    else if (!error_is_set(database->error))
        load_new(database, results, &row);
    free(message);
    free(query);
    free(content);
    free(path);
}

void results_load_into(struct database *database, const void *context)
{
    const struct results_batch *batch = context;
    sql_table_prepare(database, &folders_table);
    for (size_t i = 0; i < batch->count; i++)
        load_once(database, batch, i);
}
