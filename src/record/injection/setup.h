/* The environment that makes a program load the probes. */
#pragma once

#include "base/vec.h"
#include "record/record.h"

struct setting {
    const char *name;
    char *value; /* NULL unsets it */
};

struct probes {
    const struct record_options *options;
    const char *socket_name, *job_tag;
    VEC(struct setting) settings;
    string_vec obstacles; /* what will not be recorded, and why */
};

void probes_locate(struct probes *probes);
/* A child_setup. */
void probes_export(void *probes, int64_t start_ns);
void probes_free(struct probes *probes);
