#include "export/exporters.h"

#include "base/numbers.h"
#include "export/collapsed.h"
#include "export/html.h"

const struct exporter exporters[] = {
    {"collapsed", "one stack a line with its microseconds, for flame graph tools", collapsed_write},
    {"html", "one file with the viewer in it, to send to a colleague", html_write},
};
const size_t exporter_count = COUNT_OF(exporters);
