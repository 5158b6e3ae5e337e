/* Detects Kokkos 4 or later in a command, without running it. */
#pragma once

#include <stdbool.h>

/* Whether the command, or a file that it names, shows that its Kokkos reads KOKKOS_TOOLS_LIBS. */
bool command_has_new_kokkos(char *const *command);
