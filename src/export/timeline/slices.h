/* A recording's launches and regions as slices in timeline lanes, clipped to the time range. */
#pragma once

#include "export/exporter.h"
#include "report/row_index.h"

#define NO_LANE UINT32_MAX

/* In the order in which a process's lanes are shown. */
enum lane_kind {
    LANE_REGIONS,  /* of one thread, at one depth */
    LANE_LAUNCHES, /* one thread's calls that launched device work */
    LANE_LOOPS,    /* one thread's Kokkos loops that ran on the host, or were timed from there */
    LANE_STREAM,
};

/* It has no padding, so that it can be hashed as bytes. */
struct lane {
    uint32_t process; /* an index into the labels */
    uint32_t kind;    /* enum lane_kind */
    uint32_t device;  /* of a stream: the process's ordinal */
    uint32_t sensor;  /* of a stream: its sensor's row, or NO_ROW */
    uint32_t number;  /* of the stream or thread */
    uint32_t depth;
};

struct slice {
    uint32_t lane;
    uint32_t host;            /* an index into the recording's hosts */
    uint32_t kernel;          /* its row, or NO_ROW for a region */
    const char *region;       /* the region's name, or NULL */
    int64_t start_ns, end_ns; /* from the start of the run on its host */
    bool began_earlier;       /* it began before the range, so it is not counted as a call */
    uint32_t launch_lane;     /* or NO_LANE where the launch was not seen */
    int64_t launch_ns;
};

/* Both sets grow during the walk. A slice refers only to entries that already exist. */
struct lanes {
    struct intern all;    /* of struct lane */
    struct intern labels; /* of processes */
};

struct slice_sink {
    /* Regions arrive as they end, and launches in no particular order. */
    void (*add)(void *context, const struct slice *slice);
    void *context;
};

void slices_walk(struct lanes *lanes, const struct export_job *job, const struct profile *profile,
                 const struct slice_sink *sink);
void lanes_free(struct lanes *lanes);

/* A new string, such as "rank 3: solver (pid 4711)". The PID and the rank may be NaN. */
char *process_label(const struct recording *recording, const char *name, double pid, double rank,
                    const char *host);

static inline const struct lane *lane_at(const struct lanes *lanes, uint32_t index)
{
    return intern_key(&lanes->all, index);
}
