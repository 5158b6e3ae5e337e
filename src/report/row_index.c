#include "report/row_index.h"

#include <math.h>

#include "report/views/kernel.h"
#include "report/views/sensor.h"

static void put(struct row_map *map, const char *key, size_t row)
{
    if (intern_string(&map->keys, key) == map->rows.count)
        VEC_PUSH(&map->rows, (uint32_t)row);
}

static uint32_t get(const struct row_map *map, const char *key)
{
    uint32_t id = intern_find_string(&map->keys, key);
    return id == INTERN_ABSENT ? NO_ROW : map->rows.items[id];
}

void row_index_build(struct row_index *index, const struct profile *profile)
{
    *index = (struct row_index){0};
    const kernel_row_vec *kernels = kernel_rows(profile);
    for (size_t i = 0; i < kernels->count; i++)
        if (!isnan(kernels->items[i].tally.calls))
            put(&index->kernels, kernels->items[i].symbol, i);
    const sensor_row_vec *sensors = sensor_rows(profile);
    for (size_t i = 0; i < sensors->count; i++) {
        char *key = new_string("%s\t%s", sensors->items[i].host, sensors->items[i].id);
        put(&index->sensors, key, i);
        free(key);
    }
}

void row_index_free(struct row_index *index)
{
    intern_free(&index->kernels.keys);
    VEC_FREE(&index->kernels.rows);
    intern_free(&index->sensors.keys);
    VEC_FREE(&index->sensors.rows);
}

uint32_t row_index_kernel(const struct row_index *index, const struct launch_site *site)
{
    return get(&index->kernels, site->name);
}

uint32_t row_index_sensor(const struct row_index *index, const struct host_info *info,
                          uint32_t sensor)
{
    if (sensor == NO_SENSOR)
        return NO_ROW;
    char *key = new_string("%s\t%s", info->host->name, info->sensors.items[sensor].info.id);
    uint32_t row = get(&index->sensors, key);
    free(key);
    return row;
}
