/* A recording in another tool's format. A format is one file, and one row in export.c. */
#pragma once

#include "report/profile.h"

struct export_job {
    struct recording *recording;
    const struct profile_options *options; /* the range of time, and where progress goes */
    const char *destination;               /* as the user gave it: a path, "-" or a database */
    void (*tell)(const char *message);     /* what the user should know */
    /* All that were named, of which `recording` is the first. */
    struct recording *const *recordings;
    size_t recording_count;
    const char *by; /* for stacks: kernel, region or callpath; NULL for the finest there is */
};

struct exporter {
    const char *name;   /* as in --to */
    const char *suffix; /* of the default destination; NULL if the user must give one */
    bool (*write)(const struct export_job *job, struct error *error);
    bool takes_several; /* recordings */
    bool writes_stacks;
};

extern const struct exporter *const exporters[];
extern const size_t exporter_count;
