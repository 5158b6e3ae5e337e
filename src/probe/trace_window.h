/* The interval that --delay and --duration select for tracing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

extern struct trace_window {
    int64_t from_ns, until_ns;
} trace_window;

static inline bool trace_window_contains(int64_t t_ns)
{
    return t_ns >= trace_window.from_ns && t_ns < trace_window.until_ns;
}
