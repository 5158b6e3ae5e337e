/* The changes to the program's environment that make it load the probes. */
#pragma once

#include "base/vec.h"
#include "record/options.h"

struct setting {
    const char *name;
    char *value; /* NULL unsets it */
};

struct injection {
    const struct record_options *options;
    const char *socket_name, *job_tag;
    char *probe;       /* the path of libergtrace.so, or NULL if it is missing */
    string_vec linked; /* the libraries that the command needs */
    VEC(struct setting) settings;
    string_vec notes; /* what will not be recorded, and why */
};

/* Replaces an earlier setting. A NULL value unsets the variable. */
void injection_set(struct injection *injection, const char *name, const char *value);
/* Adds an item to a variable that is a list with colons. */
void injection_extend(struct injection *injection, const char *name, const char *item,
                      bool in_front);
/* Adds a file of lib/ergtrace/ to LD_PRELOAD. If it cannot, it notes that `feature` did nothing. */
bool injection_preload(struct injection *injection, const char *feature, const char *file_name);
void injection_free(struct injection *injection);

/* The value of a variable that can name only one tool, if it names another; or NULL. */
const char *variable_other_tool(const char *name);
