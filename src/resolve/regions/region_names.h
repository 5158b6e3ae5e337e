/* The names under which regions are reported. */
#pragma once

#include "symbol/stack_resolver.h"
#include "trace/marks.h"

/* A new string for a mark's recorded name. A Kokkos loop without a label gets its functor's type,
 * and an OpenMP construct its source line. The construct's type becomes a loop or a pushed region.
 */
char *region_name_of_mark(struct stack_resolver *resolver, const char *recorded,
                          struct mark_type *type);
