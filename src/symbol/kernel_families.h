/* Sorts kernels into families by their names, which is all that a recording knows of their code. */
#pragma once

#include <stdbool.h>

#define FAMILIES(X)                                                                                \
    X(FAMILY_NONE, "") /* of a row that is not a kernel */                                         \
    X(FAMILY_OTHER, "other")                                                                       \
    X(FAMILY_PRODUCT, "matrix products")                                                           \
    X(FAMILY_CONVOLUTION, "convolutions")                                                          \
    X(FAMILY_ATTENTION, "attention")                                                               \
    X(FAMILY_ELEMENTWISE, "elementwise")                                                           \
    X(FAMILY_NORMALISATION, "normalisation")                                                       \
    X(FAMILY_SOFTMAX, "softmax and loss")                                                          \
    X(FAMILY_REDUCTION, "reductions")                                                              \
    X(FAMILY_POOLING, "pooling and resampling")                                                    \
    X(FAMILY_INDEXING, "indexing")                                                                 \
    X(FAMILY_SORTING, "sorting and scans")                                                         \
    X(FAMILY_OPTIMIZER, "optimizer")                                                               \
    X(FAMILY_RANDOM, "random numbers")                                                             \
    X(FAMILY_FFT, "FFT")                                                                           \
    X(FAMILY_SPARSE, "sparse algebra")                                                             \
    X(FAMILY_SOLVER, "dense solvers")                                                              \
    X(FAMILY_COPY, "copies and layout")                                                            \
    X(FAMILY_COMMUNICATION, "communication")

#define FAMILY_CONSTANT(constant, label) constant,

enum family {
    FAMILIES(FAMILY_CONSTANT) FAMILY_COUNT
};

extern const char *const family_labels[];

/* `name` is demangled. */
enum family family_of(const char *name);
/* Whether the name contains one of the words, in either case. They are separated by "|", and one
 * that begins with "^" must begin the name. */
bool name_has_any(const char *name, const char *words);
