/* Advice as text for people. */
#pragma once

#include "advise/advice.h"

/* Each finding with its evidence and remedy. */
void advice_print(FILE *out, const struct advice *advice, size_t max_rows);
/* A line for each of the top findings, below a heading. It prints nothing if there are none. */
void advice_print_summary(FILE *out, const struct advice *advice);
/* A new string, such as "1.20 kJ to 2.00 kJ (21 to 38% of the work)". */
char *advice_saving_text(const struct advice_row *row);
