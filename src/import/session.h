/* What the importers have read, before its clocks are aligned and its devices are matched. */
#pragma once

#include "base/intern.h"
#include "import/settings.h"
#include "import/spill_file.h"
#include "import/text/timestamp.h"
#include "import/time_range.h"
#include "trace/events.h"
#include "trace/marks.h"
#include "trace/metadata.h"

#define INDEX_UNKNOWN (-1)

struct log_sensor {
    struct sensor_info info; /* with an ID only where the log gives one */
    int64_t index;           /* among its machine's GPUs, or INDEX_UNKNOWN */
    struct time_range channels[CHANNEL_COUNT];
    /* Set when sensors are matched. */
    bool excluded;
    struct time_range repeated; /* when another source has it too */
};

/* A device that ran a trace's work. */
struct trace_device {
    uint32_t ordinal;
    const char *model;
    const char *sensor_id; /* set when devices are matched; NULL if it has no sensor */
};

/* A stay in a region. Logs give them in any order, so they wait in memory to be sorted. */
struct log_region {
    struct time_range range;
    const char *name;
    uint32_t thread;
};

/* One process's trace, one log, or both, on one clock. It becomes one file of the recording. */
struct source {
    struct import_session *session;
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
    struct time_range work_range;   /* from the first launch to the end of the last */
    struct time_range traced_range; /* when its profiler was on, if it says */
    struct spill_stream samples, launches, marks;
};

struct spilled_sample {
    struct sample sample;
    uint32_t sensor, channel;
};

struct spilled_launch {
    struct activity activity;
    uint64_t site; /* in the haul's sites */
};

struct spilled_mark {
    struct mark mark;
    uint64_t site; /* in the haul's mark_sites */
};

struct import_session {
    const struct raw_settings *given;
    VEC(struct source *) sources;
    struct intern strings, sites, mark_sites;
    struct spill_file samples, launches, marks;
    string_vec notes;
};

bool import_session_open(struct import_session *session, const struct raw_settings *given,
                         struct error *error);
void import_session_close(struct import_session *session);
/* A copy that lives as long as the haul. */
const char *import_intern(struct import_session *session, const char *text);
/* Tells the user now, and in every report. */
PRINTF_LIKE(2) void import_note(struct import_session *session, const char *format, ...);
struct source *import_add_source(struct import_session *session, const char *path);
/* The latest, which turned out to be no log. */
void import_drop_source(struct import_session *session);

uint32_t source_add_sensor(struct source *source, const struct sensor_info *info, int64_t index);
void source_add_sample(struct source *source, uint32_t sensor, enum channel channel,
                       struct sample sample);
void source_add_launch(struct source *source, struct site site, struct activity activity);
void source_add_mark(struct source *source, struct mark_site site, struct mark mark);
/* That this thread asked for the launch of that correlation, in a call that began at this time. */
void source_add_call(struct source *source, uint32_t thread, int64_t t_ns, uint64_t correlation);
void source_add_region(struct source *source, const char *name, uint32_t thread,
                       struct time_range range);
/* All its times. */
void source_shift(struct source *source, int64_t by_ns);

/* Of its best channel of energy, unless that missed a fifth of what another saw. */
struct time_range log_sensor_range(const struct log_sensor *sensor);
/* Of the sensors that are not left out. */
struct time_range source_power_range(const struct source *source);
/* That, and its work. */
struct time_range source_range(const struct source *source);
/* Of every time that it holds. */
struct time_range source_extent(const struct source *source);
