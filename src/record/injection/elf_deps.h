/* The shared libraries that a command needs, found without running it. */
#pragma once

#include "base/vec.h"

/* The names of the libraries that any program in the command needs, directly or indirectly. */
string_vec elf_deps_of_command(char *const *command);
bool elf_deps_include(const string_vec *libraries, const char *prefix);
/* Whether the dynamic linker could find a library whose name starts with `prefix`. */
bool library_is_installed(const char *prefix);
