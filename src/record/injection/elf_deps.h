/* Which shared libraries a command will have, found without running any of it. */
#pragma once

#include "base/vec.h"

/* The names of those that any program in it needs, directly or not. */
string_vec elf_deps_of_command(char *const *command);
bool elf_deps_include(const string_vec *libraries, const char *prefix);
/* Whether the dynamic linker could find a library whose name begins so. */
bool library_is_installed(const char *prefix);
