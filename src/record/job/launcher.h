/* `ergtrace record -- srun ./app` would record srun, whose ranks run elsewhere. What is meant is
 * `srun ergtrace record -- ./app`. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Whether the command is a launcher whose ranks a recorder could not follow. */
bool launcher_needs_wrapping(char *const *command);
/* Adds the words of the command that was meant, which records into `folder`. Fails, with the form
 * to use, where it cannot tell the program from the launcher's options. */
bool launcher_wrap_ranks(char *const *command, const char *folder, string_vec *words,
                         struct error *error);
/* As one line for a shell. */
char *shell_quote_words(const string_vec *words);
