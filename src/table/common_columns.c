#include "table/common_columns.h"

#include <math.h>
#include <string.h>

#include "base/memory.h"

int tally_compare(const void *left, const void *right)
{
    const struct tally *a = left, *b = right;
    double a_joules = isnan(a->joules) ? -1 : a->joules,
           b_joules = isnan(b->joules) ? -1 : b->joules;
    if (a_joules != b_joules)
        return COMPARE(b_joules, a_joules);
    return a->seconds != b->seconds ? COMPARE(b->seconds, a->seconds) : strcmp(a->name, b->name);
}

void tally_add(struct tally *sum, const struct tally *part)
{
    static const struct field sums[] = {TALLY_SUM_COLUMNS, {0}};
    fields_add(sums, sum, part, 1);
}
