/* Other processes that each fit some of a recording's hosts. How bytes travel is up to the caller.
 */
#pragma once

#include "trace/codec/bytes.h"

struct workers {
    size_t helpers;
    /* A helper is given one order at a time, and answers each with the result of worker_serve(). */
    void (*give)(size_t helper, const byte_vec *order);
    void (*take)(size_t helper, byte_vec *answer);
    void (*tell)(const char *message);
};

/* From now on, this process's profiles use it. */
void workers_install(const struct workers *workers);
/* A helper's part. It must be of the same build, and see the same files. */
void worker_serve(const byte_vec *order, byte_vec *answer);
