#include "export/registry.h"

#define EXPORTER_ADDRESS(name, help) &name##_exporter,

const struct exporter *const exporters[] = {EXPORTERS(EXPORTER_ADDRESS)};
const size_t exporter_count = COUNT_OF(exporters);
