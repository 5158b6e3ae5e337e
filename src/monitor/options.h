/* The options of `ergtrace monitor`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/cost/tariff.h"
#include "base/hardware/channel.h"
#include "monitor/work/scraper.h"

struct monitor_options {
    int64_t interval_ns, duration_ns; /* a duration of 0 has no end */
    const char *sensors;              /* NULL for the usual ones */
    channel_set extras;               /* of --fields */
    const char *output;               /* a file, a folder, X.erg, "-", or NULL for none */
    int64_t rotate_ns, rotate_bytes;  /* 0 for never */
    size_t keep;                      /* 0 for all */
    const char *prometheus;           /* [ADDRESS:]PORT, or NULL */
    const char *json;                 /* a file for the summary, "-", or NULL */
    bool json_lines;                  /* the output's format, in place of CSV */
    bool no_processes;
    struct work_options work;
    struct tariff tariff;
    bool live; /* draw on stdout */
    void (*tell)(const char *message);
};
