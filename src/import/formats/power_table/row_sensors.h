/* Maps a cell of a power log to its sensor, from the column's name and the row's other cells. */
#pragma once

#include "import/formats/power_table/layout.h"

/* It outlives a layout, since a header can change within a log. */
struct row_sensors {
    struct source *source;
    struct intern names; /* sensor labels; the IDs index the source's sensors */
    struct intern gpus;  /* names of the GPUs that have no number */
    struct intern rows;  /* the distinct combinations of identifying cells */
    VEC(char) key;
    VEC(uint32_t) known; /* by row, then column: the sensor + 1, or 0 */
};

/* Call once for each row. Returns the ID of its identifying cells, for row_sensors_of(). */
uint32_t row_sensors_identify(struct row_sensors *sensors, const struct layout *layout,
                              const struct csv *csv, size_t slot);
uint32_t row_sensors_of(struct row_sensors *sensors, const struct layout *layout,
                        const struct csv *csv, size_t slot, uint32_t row, size_t column);
/* Call when the layout changes. */
void row_sensors_forget_columns(struct row_sensors *sensors);
void row_sensors_free(struct row_sensors *sensors);
