/* Stands in for probe/cuda/ in a build without CUPTI's headers. */
#include "probe/backends/cuda/attach.h"

void cuda_start_late(void)
{
}

void cuda_finish(void)
{
}

bool cuda_is_traced(void)
{
    return false;
}

void cuda_mark_launches(void)
{
}
