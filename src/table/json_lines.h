/* Rows as JSON lines, in the narrow dialect that LDMS's json_stream_sampler reads correctly:
 *
 * - The first line of a schema fixes its types, and a later null or integer in place of a real
 *   aborts ldmsd. So a real always has a decimal point. It has no exponent, which LDMS misreads.
 * - A member that is left out keeps its previous value. So an unknown real is -1.0, and each real
 *   NAME is followed by the flag NAME_known.
 * - A text is copied over the previous one without its terminator. So every text of a column has
 *   the same length: it is cut, or padded with spaces. */
#pragma once

#include <stdio.h>

#include "table/table.h"

/* The length of a `const char *` column. An array has its own size, and an enum that of its longest
 * label. LDMS holds 254 bytes of a text, and `ldmsd_stream_publish -l` 4094 of a line. */
#define JSON_LINES_TEXT_BYTES 128

/* The members with which each line begins: `schema`, `timestamp` and `host`. */
struct json_lines_head {
    const char *schema; /* a name for this set of columns, such as "ergtrace_sensor" */
    int64_t wall_ns;    /* since 1970; written in seconds */
    const char *host;
};

void json_lines_print_row(FILE *out, struct json_lines_head head, const struct field *columns,
                          const void *row);
