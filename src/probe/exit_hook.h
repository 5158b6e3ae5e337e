#pragma once

/* Has the code that is loaded now hand over its device work before it calls _exit(). */
void exit_hook_install(void);
