/* Demangles, shortens and classifies kernel names. The caller frees the results. */
#pragma once

#include <stdbool.h>

/* The full C++ name, a readable form of Numba's, or a copy of the symbol if it is not mangled. */
char *name_demangle(const char *symbol);
/* For a table: without return type, parameters and namespaces, and within `width` characters. */
char *name_shorten(const char *name, unsigned width);
/* Whether it names one configuration of a Triton kernel, as in "matmul [BLOCK=64]". */
bool name_has_config(const char *name);
/* Whether it is a kernel of NCCL or a similar library. These mostly wait for other devices. */
bool name_is_communication(const char *symbol);
/* Copies a Kokkos loop's label. An unlabelled loop has its functor's type, which is demangled. */
char *name_of_label(const char *label);
