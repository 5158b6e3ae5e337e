/* Finds installed files relative to the running binary, so that an installation can be moved. */
#pragma once

/* The absolute path of a file below the prefix, such as "lib/ergtrace/x.so", or NULL. A
 * wheel has libexec/ in the place of lib/. */
char *install_find(const char *relative_path);
