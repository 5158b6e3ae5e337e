/* Each sensor's readings as curves to draw, cut to the time range. */
#pragma once

#include "export/exporter.h"
#include "report/profile.h"

enum curve_kind {
    CURVE_MEASURED, /* from the source that the report's joules come from */
    CURVE_FITTED,
    CURVE_INSTANT,
    CURVE_AVERAGE,
    CURVE_MEMORY,
    CURVE_TEMPERATURE,
    CURVE_CLOCK,
    CURVE_KIND_COUNT
};

struct curve_point {
    size_t host;   /* an index into the recording's hosts */
    size_t sensor; /* a row of the profile's sensors */
    enum curve_kind kind;
    bool holds;   /* the value lasts until the next point, and is not interpolated */
    int64_t t_ns; /* from the start of the run on its host */
    double value;
    double area; /* the integral so far; for CURVE_MEASURED it ends at the sensor's joules */
};

struct curve_sink {
    /* In order of time for each curve. */
    void (*add)(void *context, const struct curve_point *point);
    void *context;
};

/* Builds the profile, which the caller frees, and stores the fitted power on the way. */
struct curves *curves_fit(const struct export_job *job, struct profile **profile);
void curves_walk(const struct curves *curves, const struct curve_sink *sink);
void curves_free(struct curves *curves);

const char *curve_kind_name(enum curve_kind kind);
const char *curve_kind_unit(enum curve_kind kind);
