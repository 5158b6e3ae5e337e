/* Which sensor a cell of a power log is of, from its column's name and its row's other cells. */
#pragma once

#include "import/formats/power_table/layout.h"

/* It outlives a layout, since a header can change within a log. */
struct row_sensors {
    struct source *source;
    struct intern names; /* by the source's sensor */
    struct intern gpus;  /* what the rows call them, for those that have no number */
    struct intern rows;  /* what they say of themselves */
    VEC(char) key;
    VEC(uint32_t) known; /* by row, then column: the sensor + 1, or 0 */
};

/* Once for each row. Returns what row_sensors_of() needs. */
uint32_t row_sensors_identify(struct row_sensors *sensors, const struct layout *layout,
                              const struct csv *csv, size_t slot);
uint32_t row_sensors_of(struct row_sensors *sensors, const struct layout *layout,
                        const struct csv *csv, size_t slot, uint32_t row, size_t column);
/* For a new layout. */
void row_sensors_forget_columns(struct row_sensors *sensors);
void row_sensors_free(struct row_sensors *sensors);
