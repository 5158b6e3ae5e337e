#pragma once

#include <cuda.h>

/* Call it before a launch into `stream`. Now and then it puts a pause into that stream first. */
void pause_maybe(CUstream stream);
