/* An installation is relocatable: everything is found from where the running binary lies. */
#pragma once

/* The absolute path of a file below the prefix, such as "lib/ergtrace/x.so", or NULL. A
 * wheel has libexec/ in the place of lib/. */
char *install_find(const char *relative_path);
