/* The symbols that a recording keeps, so that its call paths can be read on another machine. */
#pragma once

#include "symbol/stack_resolver.h"
#include "trace/reader.h"

/* Lets the resolver use them. It must not have resolved a call path yet. */
void kept_symbols_load(struct stack_resolver *resolver, const struct trace_file *file);

/* Sums over files. A zeroed one is ready for use. */
struct symbol_keeper {
    int64_t deadline_ns;        /* a monotonic time at which to stop looking up; 0 for none */
    struct stack_resolver disk; /* its `problems` say why addresses are missing */
    size_t addresses, added, missing;
    bool timed_out;
};

/* Looks up the addresses in one file of the recording, and appends to it what it does not have. */
bool kept_symbols_add(struct symbol_keeper *keeper, struct recording *recording, uint32_t file,
                      struct error *error);
