/* Prints a view as text, CSV or JSON. */
#pragma once

#include "report/view.h"

struct render_options {
    size_t max_rows; /* of a text table; SIZE_MAX leaves the choice to the view */
    bool verbose;    /* all notes, and not only those that matter to the view */
};

/* The headline, the table and the notes. */
void render_text(FILE *out, const struct view *view, const struct profile *profile,
                 struct render_options options);
/* The notes go to stderr. */
void render_csv(FILE *out, const struct view *view, const struct profile *profile,
                struct render_options options);
/* JSON always has all rows and all notes. */
void render_json(FILE *out, const struct view *view, const struct profile *profile,
                 struct render_options options);
/* The text of several views under one headline. NULL ends the list. */
void render_summary(FILE *out, const struct view *const *list, const struct profile *profile,
                    struct render_options options);
