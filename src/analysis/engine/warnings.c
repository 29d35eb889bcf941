#include "analysis/engine/warnings.h"

#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/units.h"
#include "store/file/columns.h"

static void add_loss(struct result *result, const char *code, int64_t count, const char *what,
                     const char *effect)
{
    if (count) {
        SCOPED(drop_memory)
        char *message = alloc_printf("%s lost because plait fell behind the program: %s. %s", what,
                                     units_format_count(count).text, effect);
        vec_push(&result->warnings, {code, intern_text(&result->texts, message)});
    }
}

static void add_missing_ranks(struct result *result)
{
    SCOPED(idmap_fini) struct idmap present = {0};
    int64_t size = result->job_size;
    vec_each (process, &result->processes) {
        if (process->rank >= 0 && process->rank < INT32_MAX) {
            idmap_put(&present, (uint64_t)process->rank, 1);
            size = MAX(size, process->rank + 1);
        }
    }
    int64_t first = 0; // that is missing
    while (idmap_get(&present, (uint64_t)first))
        first++;
    int64_t others = size - (int64_t)present.count - 1;
    if (!present.count || others < 0)
        return;
    SCOPED(drop_vec) buffer message = {0};
    buffer_printf(&message, "This lacks rank %s", units_format_count(first).text);
    if (others)
        buffer_printf(&message, " and %s more", units_format_count(others).text);
    buffer_printf(&message, ", of %s.", units_format_count(size).text);
    vec_push(&result->warnings, {"missing_ranks", intern_text(&result->texts, message.at)});
}

void warnings_complete(struct result *result)
{
    if (result->result_count > 1)
        add_missing_ranks(result);
    if (result->snapshot)
        vec_push(&result->warnings, {"incomplete", "This is a snapshot of a recording that went on."});
    else if (!result->complete)
        vec_push(&result->warnings,
                 {"incomplete",
                  "The recording is still running, or was cut off: this is what had been written by then."});
    if (result->open_ranges.count >= MOST_OPEN_RANGES || result->open_waits.count >= MOST_OPEN_WAITS)
        vec_push(&result->warnings,
                 {"too_many_unfinished",
                  "So many ranges or waits were still open that some of them may be missing."});
    if (result->kept_from_ns) {
        SCOPED(drop_memory)
        char *message = alloc_printf(
            "Only the last %s of %s were kept%s.", units_format_time((double)result->keep_last_ns / 1e9).text,
            units_format_time((double)result->elapsed_ns / 1e9).text,
            result->memory_interval ? ", and the older blocks that were still live" : "");
        vec_push(&result->warnings, {"kept_last", intern_text(&result->texts, message)});
    }
    if (result->stalled_ns > MAX(result->elapsed_ns / 100, 10 * MILLISECOND)) {
        SCOPED(drop_memory)
        char *message =
            alloc_printf("The program's threads waited %s in all for plait to take their ranges%s.",
                         units_format_time((double)result->stalled_ns / 1e9).text,
                         result->memory_interval ? " and allocations" : "");
        vec_push(&result->warnings, {"stalled", intern_text(&result->texts, message)});
    }
    add_loss(result, "lost_samples", result->lost_samples, "Samples",
             "Their CPU time is counted as [unsampled].");
    add_loss(result, "lost_ranges", result->lost_ranges, "Ranges and marks", "Counts and totals lack them.");
    add_loss(result, "lost_allocations", result->lost_allocations, "Allocations and frees",
             "Sums lack them, and freed blocks may show as live.");
    add_loss(result, "lost_records", result->lost_records, "Other records",
             "Some functions or threads may lack their names.");
}
