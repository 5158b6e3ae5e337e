/* The objects that one host's calls have created and not released. */
#pragma once

#include "base/intern.h"
#include "trace/calls.h"

struct object_change {
    int64_t t_ns;
    uint64_t order, handle, bytes;
    uint32_t process;
    uint32_t site;  /* the caller's number for the function */
    unsigned flags; /* enum call_flag */
};

struct live_object {
    uint64_t references; /* 0 once it is released */
    uint64_t bytes;      /* on the device */
    uint32_t site;       /* that created it */
};

struct device_memory {
    double bytes, peak_bytes;
};

struct objects {
    VEC(struct object_change) pending;
    uint64_t change_count;
    struct intern keys;
    VEC(struct live_object) all;
    size_t live_count;
    VEC(struct device_memory) memory; /* by process */
};

void objects_add(struct objects *objects, uint32_t process, uint32_t site, unsigned flags,
                 const struct api_call *call);
/* Applies the changes before this time. No later call may begin before it. */
void objects_advance(struct objects *objects, int64_t until_ns);
void objects_free(struct objects *objects);
