/* The facts that still hold, and that each new piece therefore repeats. */
#pragma once

#include "trace/metadata.h"

struct standing_fact {
    struct metadata meta; /* its strings point into `json` */
    json_t *json;
};

typedef VEC(struct standing_fact) standing_facts;

/* Takes a fact as it was written, and drops those that it makes obsolete. */
void standing_facts_add(standing_facts *facts, json_t *json);
void standing_facts_free(standing_facts *facts);
