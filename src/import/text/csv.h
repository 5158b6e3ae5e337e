/* Reads rows as people save them: any of , ; tab | or spaces between cells, RFC 4180 quotes, any
 * line ending, and titles above the table. */
#pragma once

#include <stdint.h>

#include "base/vec.h"
#include "import/text/stream.h"

struct csv_position {
    long offset;
    uint64_t line;
};

struct csv {
    struct stream *stream;
    int separator; /* a space stands for any run of blanks */
    bool verbatim; /* quotes keep blanks, and a no-break space is none: its cells are names */
    struct csv_position found; /* of the row that csv_find() stopped at */
    uint64_t line, next_line;
    bool open_quote, unfinished_line; /* of the current row */
    VEC(char) text;
    VEC(size_t) starts; /* of the row's cells in the text */
};

/* Tries each separator on the first rows, and stops at the first row that is accepted. */
bool csv_find(struct csv *csv, bool (*accepts)(struct csv *csv, void *context), void *context);
/* Any row, even an empty one. False at the end. */
bool csv_read_row(struct csv *csv);
/* False if the row is too long, or has run on over many lines for want of a closing quote. */
bool csv_row_ends(const struct csv *csv, struct error *error);
void csv_free(struct csv *csv);

/* Where the next row begins. */
struct csv_position csv_tell(const struct csv *csv);
void csv_seek(struct csv *csv, struct csv_position place);

/* Without the blanks around it. Beyond the row, it is empty. */
const char *csv_cell(const struct csv *csv, size_t position);
/* Up to the last cell that is not empty. */
size_t csv_cells_in_use(const struct csv *csv);
/* Makes one cell of this and the `more` after it, for text that needed quotes and had none. */
void csv_join(struct csv *csv, size_t position, size_t more);

/* Without regard to case, spaces and punctuation. */
bool csv_names_match(const char *a, const char *b);
/* "", "-", "N/A", "[Not Supported]" and the like. */
bool csv_means_missing(const char *text);
