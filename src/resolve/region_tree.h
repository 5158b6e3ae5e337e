/* Where in the program things happened, as far as the marks of all hosts have told. */
#pragma once

#include "resolve/tree.h"
#include "trace/marks.h"

#define DEEPEST_REGION 200
#define DEEPEST_RANGE 150 /* so that those in flight leave room for the thread's own regions */
#define UNNAMED "(unnamed)"
#define PATH_SEPARATOR "/"

/* Each is 0 or NULL for none. */
struct place {
    uint32_t region;   /* a node */
    uint32_t instance; /* of the watched region, from 1 */
    const char *label; /* of the Kokkos loop that it is in */
};

/* Where the host was when it asked for a launch. All zero where that is not known. */
struct origin {
    int64_t issued_ns;
    uint32_t thread;
    struct place place;
    const char *callpath; /* as recorded, or NULL */
};

/* One stay in a region. */
struct visit {
    uint32_t process; /* in its host's host_info */
    uint32_t thread, region;
    uint32_t depth; /* among the open regions of its thread, from 0 */
    int64_t begin_ns, end_ns;
    const char *unit; /* of the first work that it declared, or NULL */
    double work;
};

struct work_total {
    uint32_t region;
    const char *unit;
    double amount;
};

struct places {
    struct intern texts; /* owns all names and call paths, so they can be compared by address */
    struct tree regions;
    struct intern work_keys;
    VEC(struct work_total) work;

    const char *watched;         /* the name of the region whose instances are kept, or NULL */
    VEC(struct visit) instances; /* the first is instance 1 */

    int64_t unended, stray_ends, too_deep, stray_work, too_many;
};

static inline const char *places_text(struct places *places, const char *text)
{
    return intern_key(&places->texts, intern_string(&places->texts, text));
}

/* The node of a region; or, once the tree is full, one that stands for all further regions. */
uint32_t places_region(struct places *places, uint32_t parent, const char *name, const char *kind);
void places_add_work(struct places *places, struct work_total work);
/* A node's `kind`, and back. */
const char *region_kind_name(enum region_kind kind);
enum region_kind region_kind_named(const char *name);

static inline void places_free(struct places *places)
{
    intern_free(&places->texts);
    tree_free(&places->regions);
    intern_free(&places->work_keys);
    VEC_FREE(&places->work);
    VEC_FREE(&places->instances);
}
