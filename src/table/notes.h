/* Diagnostics as the notes below a table, and as a table of their own. */
#pragma once

#include <stdio.h>

#include "base/diagnostics/diagnostics.h"
#include "table/table.h"

#define EVERY_NOTE 0

/* The texts of the notes relevant to these topics, or of EVERY_NOTE, most severe first. A last line
 * counts any that were left out for brevity. The caller frees them. */
string_vec notes_for(const struct diagnostics *list, unsigned topics);
/* Prints the texts of notes_for(), each after "note: ". If there are any, `before` comes first. */
void notes_print(FILE *out, const struct diagnostics *list, unsigned topics, const char *before);
struct table notes_table(const struct diagnostics *list);
