/* Kernel names. Each function returns a new string. */
#pragma once

#include <stdbool.h>

/* The C++ name in full, or a copy of any other. */
char *name_demangle(const char *symbol);
/* For a table: without return type, parameters and namespaces, and within `width` characters. */
char *name_shorten(const char *name, unsigned width);
/* Kernels of NCCL and its like, which mostly wait for other devices. */
bool name_is_communication(const char *symbol);
/* A Kokkos label. A loop without one goes by its functor's mangled type. */
char *name_of_label(const char *label);
