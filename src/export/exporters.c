#include "export/exporters.h"

#include "base/numbers.h"
#include "export/collapsed.h"

const struct exporter exporters[] = {
    {"collapsed", "one stack a line with its microseconds, for flame graph tools", collapsed_write},
};
const size_t exporter_count = COUNT_OF(exporters);
