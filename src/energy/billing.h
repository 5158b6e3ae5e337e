/* All that is kept of a window once it has been fitted. */
#pragma once

#include "energy/classes.h"
#include "energy/fit.h"

/* A cell's energy is work_s * its column's watts + own_s * idle watts + extra_j. */
struct bill_item {
    uint32_t kernel, account, column;
    double work_s, own_s;
    double extra_j;   /* its part of what the readings around it showed beyond the model */
    double busy_s;    /* the launches' durations */
    double direct_s;  /* the part of own_s in runs so long that the sensor simply shows them */
    double shared_s;  /* the part of own_s while another process used the device */
    double routine_s; /* the part of work_s in routine launches */
    double crowded_s; /* the part of work_s in launches that overlapped others */
    double waited_s;  /* the part of busy_s that was other processes' turns */
    double launches;
};

struct bill {
    double measured_j;
    VEC(struct bill_item) items;
    double idle_joules[STATE_COUNT], idle_seconds[STATE_COUNT];
    bool locked;
    double usual_mhz; /* or 0 */

    /* What the readings alone say of the columns' watts: information * watts = evidence. */
    size_t column_count;
    uint32_t column_class[MOST_COLUMNS];
    double *information, *evidence;
};

/* `fit` is NULL for a window without launches. The bill's `measured_j` is left to the caller. */
void bill_make(struct bill *bill, const struct window *window, const struct classes *classes,
               const struct scene *scene, const struct fit *fit, double lag_s);
void bill_free(struct bill *bill);
