/* What the importers have read, before its clocks are aligned and its devices are matched. */
#pragma once

#include "base/clock.h"
#include "base/intern.h"
#include "import/spool.h"
#include "import/timestamp.h"
#include "trace/events.h"
#include "trace/marks.h"
#include "trace/metadata.h"

#define INDEX_UNKNOWN (-1)

struct period {
    int64_t from_ns, until_ns;
};

#define NO_PERIOD ((struct period){TIME_MAX_NS, TIME_MIN_NS})

static inline bool period_exists(struct period period)
{
    return period.from_ns <= period.until_ns;
}

static inline struct period period_around(struct period a, struct period b)
{
    return (struct period){MIN(a.from_ns, b.from_ns), MAX(a.until_ns, b.until_ns)};
}

static inline struct period period_shared(struct period a, struct period b)
{
    return (struct period){MAX(a.from_ns, b.from_ns), MIN(a.until_ns, b.until_ns)};
}

static inline struct period period_moved(struct period period, int64_t by_ns)
{
    return period_exists(period) ? (struct period){period.from_ns + by_ns, period.until_ns + by_ns}
                                 : period;
}

static inline int64_t period_length_ns(struct period period)
{
    return period_exists(period) ? period.until_ns - period.from_ns : 0;
}

struct log_sensor {
    struct sensor_info info; /* with an ID only where the log gives one */
    int64_t index;           /* among its machine's GPUs, or INDEX_UNKNOWN */
    struct period channels[CHANNEL_COUNT];
    /* Set when sensors are matched. */
    bool left_out;
    struct period repeated; /* when another source has it too */
};

/* A device that ran a trace's work. */
struct trace_device {
    uint32_t ordinal;
    const char *model;
    const char *sensor_id; /* set when devices are matched; NULL if it has no sensor */
};

/* A stay in a region. Logs give them in any order, so they wait in memory to be sorted. */
struct log_region {
    struct period period;
    const char *name;
    uint32_t thread;
};

/* One process's trace, one log, or both, on one clock. It becomes one file of the recording. */
struct source {
    struct haul *haul;
    const char *path;
    struct settings settings;
    enum time_base base;
    int64_t shift_ns; /* onto the recording's clock; the periods below are moved with it */

    const char *host, *program; /* never NULL */
    int64_t rank, pid;
    bool polled;        /* by a logger that knew nothing of when the sensor changes */
    bool on_host;       /* its kernels ran on the CPU */
    bool names_devices; /* else its ordinal is a guess */
    json_t *metadata;   /* of a recording that was exported; they need no matching */

    VEC(struct log_sensor) sensors;
    VEC(struct trace_device) devices;
    VEC(struct log_region) regions;
    struct period worked; /* from the first launch to the end of the last */
    struct period traced; /* when its profiler was on, if it says */
    struct spool_share samples, launches, marks;
};

struct spooled_sample {
    struct sample sample;
    uint32_t sensor, channel;
};

struct spooled_launch {
    struct activity activity;
    uint64_t site; /* in the haul's sites */
};

struct spooled_mark {
    struct mark mark;
    uint64_t site; /* in the haul's mark_sites */
};

struct haul {
    const struct given_settings *given;
    VEC(struct source *) sources;
    struct intern strings, sites, mark_sites;
    struct spool samples, launches, marks;
    string_vec notes;
};

bool haul_open(struct haul *haul, const struct given_settings *given, struct error *error);
void haul_close(struct haul *haul);
/* A copy that lives as long as the haul. */
const char *haul_text(struct haul *haul, const char *text);
/* Tells the user now, and in every report. */
PRINTF_LIKE(2) void haul_note(struct haul *haul, const char *format, ...);
struct source *haul_add_source(struct haul *haul, const char *path);
/* The latest, which turned out to be no log. */
void haul_drop_source(struct haul *haul);

uint32_t source_add_sensor(struct source *source, const struct sensor_info *info, int64_t index);
void source_add_sample(struct source *source, uint32_t sensor, enum channel channel,
                       struct sample sample);
void source_add_launch(struct source *source, struct site site, struct activity activity);
void source_add_mark(struct source *source, struct mark_site site, struct mark mark);
/* That this thread asked for the launch of that correlation, in a call that began at this time. */
void source_add_call(struct source *source, uint32_t thread, int64_t t_ns, uint64_t correlation);
void source_add_region(struct source *source, const char *name, uint32_t thread,
                       struct period period);
/* All its times. */
void source_move(struct source *source, int64_t by_ns);

/* Of its best channel of energy, unless that missed a fifth of what another saw. */
struct period log_sensor_period(const struct log_sensor *sensor);
/* Of the sensors that are not left out. */
struct period source_measured(const struct source *source);
/* That, and its work. */
struct period source_period(const struct source *source);
/* Of every time that it holds. */
struct period source_extent(const struct source *source);
