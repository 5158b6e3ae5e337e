/* The PyTorch modules that `record --torch` marked. */
#pragma once

#include "base/intern.h"

#define NO_MODULE 0           /* IDs count from 1 */
#define MIN_UNTIED_SHARE 0.02 /* of the time of all backward launches, for a note */

/* The part of a training step that a launch belongs to. */
enum torch_pass {
    PASS_FORWARD,      /* anything outside a backward pass */
    PASS_BACKWARD,     /* of a known operator. It includes the recomputation of checkpoints */
    PASS_UNTIED,       /* backward, of an operator that is not known */
    PASS_ACCUMULATION, /* of a parameter's gradient */
};

struct module_scope {
    uint32_t module; /* the innermost, or NO_MODULE */
    uint32_t pass;   /* enum torch_pass */
};

struct module {
    const char *model, *path, *class_name; /* the model is a class too, and its own path is empty */
    const char *pattern;                   /* the path with * for each index, as in "h.*.mlp" */
    const char *group;                     /* has one address for all equal layers */
    double calls;
};

struct module_table {
    struct intern marks; /* in the order of the modules */
    struct intern texts;
    VEC(struct module) all;
};

/* The ID for the name of a MARK_MODULE. It is NO_MODULE for an empty name, or once the table is
 * full. */
uint32_t module_table_add(struct module_table *table, const char *mark);
void module_table_free(struct module_table *table);

static inline struct module *module_table_at(const struct module_table *table, uint32_t id)
{
    return &table->all.items[id - 1];
}
