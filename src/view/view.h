/* A profile as text. A view is one row of the table in view.c. */
#pragma once

#include <stdio.h>

#include "report/tables.h"

struct view {
    const char *name;     /* as in --by */
    enum table_id table;  /* TABLE_COUNT for that of view/api.h, which has no print_rows */
    unsigned json_tables; /* a bit for each further table that its JSON includes */
    void (*print_rows)(FILE *out, const struct profile *profile, size_t max_rows);
    const char *lacking; /* what to say of a recording that has no rows for it, or NULL */
};

extern const struct view views[];
extern const size_t view_count;
/* That of `report --each`. */
extern const struct view instance_view;
/* That of `record`: the kernels, and the regions. */
extern const struct view summary_view;

/* The headline, the view's table and the notes. */
void view_print_table(FILE *out, const struct view *view, const struct profile *profile,
                      size_t max_rows);
void view_print_headline(FILE *out, const struct profile *profile);
void view_print_notes(FILE *out, const struct profile *profile);
void view_print_json(FILE *out, const struct view *view, const struct profile *profile);

void print_kernel_rows(FILE *out, const struct profile *profile, size_t max_rows);
void print_sensor_rows(FILE *out, const struct profile *profile, size_t max_rows);
void print_process_rows(FILE *out, const struct profile *profile, size_t max_rows);
void print_host_rows(FILE *out, const struct profile *profile, size_t max_rows);
void print_region_rows(FILE *out, const struct profile *profile, size_t max_rows);
void print_callpath_rows(FILE *out, const struct profile *profile, size_t max_rows);
void print_line_rows(FILE *out, const struct profile *profile, size_t max_rows);
void print_instance_rows(FILE *out, const struct profile *profile, size_t max_rows);
