#include "cli/exporters.h"

#include "common/base/numbers.h"
#include "output/export/chrome.h"
#include "output/export/collapsed.h"
#include "output/export/perfetto.h"
#include "output/export/pprof.h"
#include "output/export/pstats.h"
#include "output/export/speedscope.h"
#include "output/export/sqlite.h"
#include "web/html/html.h"

const struct exporter exporters[] = {
    {"collapsed", "one stack a line with its microseconds, for flame graph tools", collapsed_write, false, 0},
    {"pprof", "CPU, waits and memory, with threads and ranges as labels", pprof_write, true, 0},
    {"perfetto", "ranges, waits, samples and counters over time", perfetto_write, true, 0},
    {"chrome", "the same as Chrome's trace JSON", chrome_write, false, 0},
    {"speedscope", "a profile for each thread, for speedscope", speedscope_write, false,
     1U << KEY_THREAD | 1U << KEY_TID},
    {"pstats", "for Python's pstats module, SnakeViz and gprof2dot", pstats_write, true, 0},
    {"sqlite", "the tables of `plait query`, with Nsight Systems' for NVTX", sqlite_write, true, 0},
    {"html", "one file with the viewer in it, to send to a colleague", html_write, false, 0},
};
const size_t exporter_count = COUNT_OF(exporters);
