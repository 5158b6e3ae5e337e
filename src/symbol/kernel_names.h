/* Demangles, shortens and classifies kernel names. The caller frees the results. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The full C++ name, a readable form of Numba's, or a copy of the symbol if it is not mangled. */
char *name_demangle(const char *symbol);
/* The symbol with a tag that makes it one job's own, which name_demangle() leaves out. */
char *name_with_job(const char *symbol, uint32_t job);
/* The job in that tag, or 0 without one. */
uint32_t name_job(const char *symbol);
/* For a table: without return type, parameters and namespaces, and within `width` characters. */
char *name_shorten(const char *name, unsigned width);
/* Whether it names one configuration of a Triton kernel, as in "matmul [B=64, num_warps=4]". */
bool name_has_config(const char *name);
/* For a table: the name without the fields of its configuration that are equal in all of `names`
 * that are of the same kernel. */
char *name_without_common_fields(const char *name, const char *const *names, size_t count);
/* Whether it is a kernel of NCCL or a similar library. These mostly wait for other devices. */
bool name_is_communication(const char *symbol);
/* Copies a Kokkos loop's label. An unlabelled loop has its functor's type, which is demangled. */
char *name_of_label(const char *label);
