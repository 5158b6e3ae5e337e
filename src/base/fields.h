/* Converts between structs and JSON objects, from a table that describes each field once. */
#pragma once

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

enum field_type {
    FIELD_INTEGER, /* int64_t */
    FIELD_REAL,    /* double; NaN is null */
    FIELD_FLAG,    /* bool */
    FIELD_STRING,  /* const char *; after fields_from_json() it points into the JSON */
    FIELD_CHARS,   /* an array of char */
};

struct field {
    const char *name; /* NULL ends a table */
    enum field_type type;
    size_t offset, size;
};

/* clang-format off */
#define FIELD_AS(name, type, member)                                                               \
    {name,                                                                                         \
     _Generic(&((type *)0)->member, int64_t *: FIELD_INTEGER, double *: FIELD_REAL,                \
              bool *: FIELD_FLAG, const char **: FIELD_STRING, default: FIELD_CHARS),              \
     offsetof(type, member), sizeof(((type *)0)->member)}
/* clang-format on */
#define FIELD(type, member) FIELD_AS(#member, type, member)

/* Adds the fields of `record` to `object`, and returns it. Strings are made valid UTF-8. */
json_t *fields_to_json(const struct field *fields, const void *record, json_t *object);
/* A field that is absent or has the wrong type becomes 0, NaN, false or "". */
void fields_from_json(const struct field *fields, void *record, const json_t *object);
/* Makes a JSON string from arbitrary bytes, escaping invalid UTF-8. */
json_t *json_text(const char *text);

#define REPORT_DIGITS 9
/* Prints indented ASCII, with `digits` significant digits. */
void json_print_and_free(FILE *out, json_t *json, int digits);
