/* All exporters. A new one is a file or a folder that defines NAME_exporter, and a row here. */
#pragma once

#include "export/exporter.h"

/* The text is for --help. */
#define EXPORTERS(X)                                                                               \
    X(csv, "        a folder with every launch and reading, which `import` reads back")            \
    X(sqlite, "     adds one or more recordings to a database file")                               \
    X(postgres, "   the same for a server; -o is a libpq URI or connection string")                \
    X(html, "       one offline page, with the report and a timeline")                             \
    X(perfetto, "   a trace of power, launches and regions")                                       \
    X(pprof, "      call paths, regions or kernels, in microjoules")                               \
    X(folded, "     the same for flamegraph.pl, in joules")                                        \
    X(ctf, "        a folder with every event, for Babeltrace and Trace Compass")

#define DECLARE_EXPORTER(name, help) extern const struct exporter name##_exporter;
#define EXPORTER_HELP(name, help) "  " #name help "\n"

EXPORTERS(DECLARE_EXPORTER)

extern const struct exporter *const exporters[];
extern const size_t exporter_count;
