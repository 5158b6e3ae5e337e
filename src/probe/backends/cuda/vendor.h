/* What the descriptions of CUDA's functions are generated from. */
#pragma once

#include <cupti.h>
