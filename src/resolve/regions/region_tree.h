/* The regions of all hosts so far: their tree, the work that they declared, and their names. */
#pragma once

#include "resolve/name_tree.h"
#include "resolve/regions/module_table.h"
#include "resolve/regions/step_plan.h"

#define MAX_REGION_DEPTH 200
#define MAX_RANGE_DEPTH 150 /* so that ranges in flight leave room for a thread's own regions */
#define UNNAMED "(unnamed)"
#define FURTHER_REGIONS "(further regions)"
#define PATH_SEPARATOR "/"

/* Where in the regions a thread is. Each member is 0 or NULL for none. */
struct region_scope {
    uint32_t region;      /* a node */
    uint32_t instance_id; /* of the listed region, from 1 */
    const char *label;    /* of the enclosing Kokkos loop */
};

/* Where the host was when it issued a launch. All zero if that is unknown. */
struct launch_origin {
    int64_t issued_ns;
    uint32_t thread;
    struct region_scope scope;
    const char *callpath; /* for stack_resolver_frames(), or NULL */
    struct module_scope module;
    uint32_t xla_context; /* see xla_ranges.h; or 0 */
};

/* One execution of a region, from its beginning to its end. */
struct region_instance {
    uint32_t process; /* an index into the host_info */
    uint32_t thread, region;
    uint32_t depth; /* among the open regions of its thread, from 0 */
    int64_t begin_ns, end_ns;
    const char *unit; /* of the first work that it declared, or NULL */
    double work;
};

/* An instance of the region of --each. Its launches may run long after its end. */
struct listed_instance {
    struct region_instance instance;
    int64_t last_launch_end_ns; /* or 0 */
    int64_t awaited_issue_ns;   /* when it issued its last launch, until that arrives; else 0 */
};

struct work_total {
    uint32_t region;
    const char *unit;
    double amount;
};

struct region_tree {
    struct intern texts; /* owns all names and call paths, so they can be compared by address */
    struct tree tree;
    struct intern work_keys;
    VEC(struct work_total) work;
    struct module_table modules;

    const char *listed;                    /* the region of --each, or NULL */
    VEC(struct listed_instance) instances; /* of that region; the first has the ID 1 */
    const struct step_plan *steps; /* if not NULL, the instances are blocks of its steps instead */

    /* Counts of marks that were malformed or over a limit. */
    int64_t unended, stray_ends, too_deep, stray_work, too_many;
};

static inline const char *region_tree_intern(struct region_tree *regions, const char *text)
{
    return intern_key(&regions->texts, intern_string(&regions->texts, text));
}

/* The node of a region. Once the tree is full, one node stands for all further regions. */
uint32_t region_tree_node(struct region_tree *regions, uint32_t parent, const char *name,
                          enum row_kind kind);
void region_tree_add_work(struct region_tree *regions, struct work_total work);
/* Never empty. */
const char *region_tree_name(const struct region_tree *regions, uint32_t node);
/* A new string, such as "step/forward". It is empty for the root. */
char *region_tree_path(const struct region_tree *regions, uint32_t node);
void region_tree_free(struct region_tree *regions);
