/* What the rules know of one kernel. Its times leave out the program's start-up. */
#pragma once

#include "report/views/kernel.h"

struct kernel_facts {
    const struct kernel_row *row;
    bool is_fusable; /* one operation of an array library, which its compiler can fuse */
    double seconds, bytes;
    /* Parts of `seconds`. */
    double exposed_s; /* in which no earlier launch was still running */
    double small_s;   /* of launches that are brief or leave most of the GPU empty */
    double chained_s; /* inside chains; see chains.h */
    double fusable_s; /* the part of that which fusing would remove */
};

static inline bool kernel_is_named(const struct kernel_facts *kernel, const char *words)
{
    return name_has_any(kernel->row->tally.name, words);
}
