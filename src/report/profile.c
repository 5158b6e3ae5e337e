#include "report/profile.h"

#include <stdarg.h>
#include <stdio.h>

#include "attribute/analysis_sums.h"
#include "attribute/requests/request_analysis.h"
#include "resolve/row_kind.h"

#define RUN(member) FIELD(struct run_row, member)
#define KIND_LABEL(name, label) label,

/* Has the layout of any VEC, so that each view can cast it to a VEC of its own row type. */
struct __attribute__((may_alias)) any_rows {
    void *items;
    size_t count, capacity;
};

/* A linked list with a dummy head, so that it can grow through a const profile. */
struct stored_table {
    struct any_rows rows;
    struct row_maker maker; /* replaces the rows, if it has a source */
    const struct table_type *type;
    struct stored_table *next;
};

const char *const kind_labels[] = {ROW_KINDS(KIND_LABEL) NULL};
const char *const basis_labels[] = {[BASIS_NONE] = "",
                                    [BASIS_MEASURED] = "measured",
                                    [BASIS_FITTED] = "fitted",
                                    [BASIS_SPLIT] = "split",
                                    [BASIS_MODEL] = "model",
                                    [BASIS_REPLAYED] = "replayed",
                                    [BASIS_BORROWED] = "borrowed",
                                    NULL};

static const struct field run_fields[] = {RUN(command),       RUN(seconds),
                                          RUN(joules),        RUN(dither_percent),
                                          RUN(imported),      RUN(replay),
                                          RUN(held_seconds),  RUN(self_check_ratio),
                                          RUN(self_check_sd), RUN(exit_status),
                                          RUN(signal),        RUN(ending),
                                          RUN(running),       {0}};

struct profile *profile_create(void)
{
    struct profile *profile = new_array(1, sizeof *profile);
    profile->tables = new_array(1, sizeof *profile->tables);
    return profile;
}

void profile_free(struct profile *profile)
{
    for (struct stored_table *table = profile->tables, *next; table; table = next) {
        next = table->next;
        if (table->maker.source)
            table->maker.free_source(table->maker.source);
        free(table->rows.items);
        free(table);
    }
    if (profile->analysis)
        analysis_free(profile->analysis);
    free(profile->analysis);
    if (profile->requests)
        request_analysis_free(profile->requests);
    diagnostics_free(&profile->notes);
    intern_free(&profile->strings);
    json_decref(profile->cached);
    free(profile);
}

static struct stored_table *table_of(const struct profile *profile, const struct table_type *type)
{
    struct stored_table *table = profile->tables;
    for (; table->type != type; table = table->next)
        if (!table->next)
            table->next = copy_array(&(struct stored_table){.type = type}, 1, sizeof *table);
    return table;
}

void *profile_rows(const struct profile *profile, const struct table_type *type)
{
    return &table_of(profile, type)->rows;
}

void profile_add_made_table(struct profile *profile, const struct table_type *type,
                            struct row_maker maker)
{
    table_of(profile, type)->maker = maker;
}

struct table profile_table(const struct profile *profile, const struct table_type *type)
{
    const struct row_maker *maker = &table_of(profile, type)->maker;
    if (maker->source)
        return (struct table){type->name,
                              type->columns,
                              maker->source,
                              maker->row_count,
                              .make_row = maker->make_row,
                              .tariff = &profile->tariff};
    const struct any_rows *rows = profile_rows(profile, type);
    return (struct table){type->name,  type->columns,  rows->items,
                          rows->count, type->row_size, .tariff = &profile->tariff};
}

const char *profile_keep(struct profile *profile, char *text)
{
    const char *kept = intern_key(&profile->strings, intern_string(&profile->strings, text));
    free(text);
    return kept;
}

const char *profile_text(struct profile *profile, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? "" : profile_keep(profile, text);
}

json_t *profile_run_to_json(const struct profile *profile)
{
    json_t *json = fields_to_json(run_fields, &profile->run, json_object());
    json_object_set_new(json, "complete", json_boolean(profile_is_complete(profile)));
    if (profile->serving.present)
        json_object_set_new(json, "serving", serving_to_json(&profile->serving));
    return json;
}

void json_add_table(json_t *json, struct table table)
{
    json_object_set_new(json, table.name, table_to_json(&table));
}

struct profile *profile_from_json(json_t *json)
{
    struct profile *profile = profile_create();
    profile->extent = EXTENT_WHOLE;
    profile->cached = json;
    fields_from_json(run_fields, &profile->run, json);
    profile->serving = serving_from_json(json_object_get(json, "serving"));
    const json_t *notes = json_object_get(json, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        struct diagnostic note;
        fields_from_json(diagnostic_fields, &note, json_array_get(notes, i));
        diagnostics_add(&profile->notes, note.code, "%s", note.text);
    }
    return profile;
}

void profile_read_table(struct profile *profile, const struct table_type *type)
{
    const json_t *array = json_object_get(profile->cached, type->name);
    size_t count = json_array_size(array);
    char *items = new_array(count, type->row_size);
    for (size_t i = 0; i < count; i++)
        fields_from_json(type->columns, items + i * type->row_size, json_array_get(array, i));
    *(struct any_rows *)profile_rows(profile, type) = (struct any_rows){items, count, count};
}
