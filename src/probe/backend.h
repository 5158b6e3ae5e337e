/* The table of back ends inside the program, through which common code reaches them. A back end's
 * own entry points are called by its vendor's runtime. The recorder's table, which says how to get
 * each one loaded, is record/injection/backends.c. */
#pragma once

#include <stdbool.h>

/* Any callback may be NULL. */
struct probe_backend {
    const char *name;
    /* Attaches to a runtime that started before there was a recorder. */
    void (*attach_late)(void);
    /* From now on, each launch must leave a mark on its thread. */
    void (*mark_launches)(void);
    /* Whether its launches get timestamps from the device. */
    bool (*times_launches)(void);
    /* Sends what the runtime still holds, and stops. Must be safe in a signal handler. */
    void (*finish)(void);
};

/* Adds a row. The linker collects the rows, so the table has only the back ends that were built. */
#define PROBE_BACKEND(...)                                                                         \
    static const struct probe_backend *const backend_row                                           \
        __attribute__((used, section("probe_backends"))) = &(const struct probe_backend)           \
    {                                                                                              \
        __VA_ARGS__                                                                                \
    }

/* NULL if it was not built. */
const struct probe_backend *backend_find(const char *name);

/* Each calls that callback of every back end. */
void backends_attach_late(void);
void backends_mark_launches(void);
void backends_finish(void);
