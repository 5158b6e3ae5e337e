/* Inserts the pauses of --dither into CUDA streams. */
#pragma once

#include <cuda.h>

/* Call this before each launch into `stream`. It launches a pause first if the schedule says so. */
void pause_maybe(CUstream stream);
