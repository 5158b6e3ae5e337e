/* A tree that grows as its nodes are asked for. Node 0 is the root, and children follow parents. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/intern.h"

#define TREE_ROOT 0
#define TREE_MOST_NODES 50000 /* a row costs kilobytes on its way to JSON */

/* Text is compared by address, so it must be interned or constant. It has no padding. */
struct node_key {
    const char *name, *kind;
    const char *file; /* with the line, where it was called from; or NULL */
    uint32_t line, parent;
};

struct node {
    struct node_key key;
    double calls, seconds; /* of a region */
};

struct tree {
    struct intern keys;
    VEC(struct node) nodes;
};

static inline uint32_t tree_node(struct tree *tree, struct node_key key)
{
    VEC_EXTEND(&tree->nodes, TREE_ROOT + 1);
    uint32_t node = TREE_ROOT + 1 + intern_bytes(&tree->keys, &key, sizeof key);
    if (node == tree->nodes.count)
        VEC_PUSH(&tree->nodes, (struct node){key});
    return node;
}

/* Whether that node is there, or there is still room for it. */
static inline bool tree_admits(const struct tree *tree, struct node_key key)
{
    return tree->nodes.count < TREE_MOST_NODES ||
           intern_find(&tree->keys, &key, sizeof key) != INTERN_ABSENT;
}

static inline void tree_free(struct tree *tree)
{
    intern_free(&tree->keys);
    VEC_FREE(&tree->nodes);
}
