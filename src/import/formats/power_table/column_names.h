/* Infers what a column of a power log holds from the words in its name. One vocabulary covers
 * nvidia-smi, dmon, xpu-smi, rocm-smi, amd-smi, the Kokkos tools and users' own scripts. */
#pragma once

#include <stdint.h>

#include "base/hardware/channel.h"

enum column_role {
    COLUMN_NONE,
    COLUMN_TIME,
    COLUMN_ELAPSED, /* a time that is used only where there is no other */
    COLUMN_DATE,
    COLUMN_BUFFER_TIME, /* of the buffered reading to its left, on the elapsed time's clock */
    /* The roles from here to COLUMN_MODEL identify a row's sensor. */
    COLUMN_INDEX,
    COLUMN_TILE,
    COLUMN_UUID,
    COLUMN_PCI,
    COLUMN_HOST,
    COLUMN_DOMAIN,
    COLUMN_MODEL,
    COLUMN_ROLE_COUNT,

    COLUMN_LIMIT,
    COLUMN_READING,
};

struct column {
    enum column_role role;
    enum channel channel;
    bool unqualified;  /* power, not said to be instant or average */
    double unit;       /* in seconds, watts or joules; 0 if the name gives none */
    const char *scope; /* NULL if the name gives none */
    int64_t index;     /* of its sensor; INDEX_UNKNOWN if the name gives none */
    char label[32];    /* of a sensor that has no known scope */
};

struct column column_named(const char *name);
/* The size of a unit such as "mW" or "kJ" in watts or joules, or 0 for any other text. */
double column_unit(const char *text, enum channel channel);
/* The scope that words such as "CPU_PKG" name, or NULL. */
const char *column_scope(const char *text);

static inline bool column_is_energy(const struct column *column)
{
    return column->role == COLUMN_READING && column->channel < ENERGY_CHANNEL_COUNT;
}
