/* Which mixes of classes a window's reading periods hold. The readings show the mean power of each
 * such mix without the converter's clock, so confusion cannot change it. */
#pragma once

#include "energy/window/window.h"

/* With m as the seconds of each column in one reading period, these are sums over the periods. */
struct mixes {
    double *products; /* of m m' */
    double squares;   /* of the square of m's sum */
};

/* The caller frees `products`. */
struct mixes mixes_of(const struct window *window);
