/* Numba mangles a kernel's name like a C++ function's, with ABI tags and its own array types. */
#pragma once

/* Takes the demangled name. Returns a new string such as "add<float32[::1], int64>", or NULL if it
 * is not Numba's. */
char *numba_name(const char *demangled);
