/* The library without `ergtrace record`: it starts a recorder of its own. */
#pragma once

#include <stdbool.h>

/* Says why on stderr, if it cannot. */
bool standalone_start(void);
/* Has that recorder print its summary, and waits for it. */
void standalone_finish(void);
