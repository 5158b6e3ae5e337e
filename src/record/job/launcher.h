/* Rewrites `ergtrace record -- srun ./app` as `srun ergtrace record -- ./app`. The first form would
 * record only srun, whose ranks run elsewhere. */
#pragma once

#include "base/error.h"
#include "base/vec.h"

/* Whether the command is a launcher whose ranks a recorder could not follow. */
bool launcher_needs_wrapping(char *const *command);
/* Appends the rewritten command, which records into `folder`. If it cannot tell the program from
 * the launcher's options, it fails and the error gives the form to use. */
bool launcher_wrap_ranks(char *const *command, const char *folder, string_vec *words,
                         struct error *error);
/* Joins the words into one line, quoted for a shell. */
char *shell_quote_words(const string_vec *words);
