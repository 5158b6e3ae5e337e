/* Adds up time by the host code that caused it, and names the code that caused most. */
#pragma once

#include "resolve/regions/region_tree.h"
#include "trace/reader.h"

/* Where the host was. Its call path is the region tree's, or NULL. */
struct host_place {
    uint32_t region;
    const char *callpath;
};

struct blame {
    double seconds;
    VEC(double) by_region;
    struct intern callpaths; /* by address */
    VEC(struct blamed_path {
        const char *callpath;
        double seconds;
    }) by_callpath;
};

void blame_add(struct blame *blame, struct host_place place, double seconds);
/* New strings, or NULL if the recording does not tell. The first is the innermost region that holds
 * most of the time. The second is the line of the user's own code that holds the largest part. */
char *blame_region(const struct blame *blame, const struct region_tree *regions);
char *blame_line(const struct blame *blame, const struct recording *recording);
void blame_free(struct blame *blame);
