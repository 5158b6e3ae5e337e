/* A streaming JSON parser, which reports each value with the path of keys that leads to it. Numbers
 * stay text, since a double cannot hold a time to the nanosecond. */
#pragma once

#include "import/text/decoded_input.h"

#define JSON_KEPT_DEPTH 6

struct json_path {
    size_t depth;                      /* how many objects and arrays are open */
    char keys[JSON_KEPT_DEPTH][32];    /* the latest key of each; empty for an array */
    size_t positions[JSON_KEPT_DEPTH]; /* how many values each has had */
};

struct json_handler {
    /* A string or a number. */
    void (*value)(void *context, const struct json_path *path, const char *text);
    /* `path` is that of the object that ended. */
    void (*object_end)(void *context, const struct json_path *path);
    void *context;
};

enum json_outcome {
    JSON_WHOLE,
    JSON_CUT_OFF,
    JSON_BROKEN, /* with an error */
};

enum json_outcome json_stream_parse(struct stream *stream, const struct json_handler *handler,
                                    struct error *error);
