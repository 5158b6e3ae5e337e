#include "probe/backend.h"

#include "base/text.h"

/* The linker defines these at the ends of the section. */
extern __attribute__((visibility("hidden")))
const struct probe_backend *const __start_probe_backends[],
    *const __stop_probe_backends[];

#define EACH_BACKEND(row)                                                                          \
    for (const struct probe_backend *const *row = __start_probe_backends;                          \
         row < __stop_probe_backends; row++)

const struct probe_backend *backend_find(const char *name)
{
    EACH_BACKEND (row)
        if (text_equal((*row)->name, name))
            return *row;
    return NULL;
}

void backends_attach_late(void)
{
    EACH_BACKEND (row)
        if ((*row)->attach_late)
            (*row)->attach_late();
}

void backends_mark_launches(void)
{
    EACH_BACKEND (row)
        if ((*row)->mark_launches)
            (*row)->mark_launches();
}

void backends_finish(void)
{
    EACH_BACKEND (row)
        if ((*row)->finish)
            (*row)->finish();
}
