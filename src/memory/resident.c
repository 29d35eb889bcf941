#include "memory/resident.h"

#include <unistd.h>

#include "base/numbers.h"
#include "base/proc.h"
#include "record/process.h"

#define LONGEST_SILENCE_NS (10 * SECOND)

struct resident_size resident_parse(const char *statm, int64_t our_bytes)
{
    enum { RESIDENT = 1, MAPPED = 2 };
    int64_t bytes = (int64_t)proc_number(statm, RESIDENT) * getpagesize();
    int64_t mapped_bytes = (int64_t)proc_number(statm, MAPPED) * getpagesize();
    return (struct resident_size){MAX(bytes - our_bytes, 0), MAX(mapped_bytes - our_bytes, 0)};
}

void resident_update(struct process *process, const char *statm)
{
    struct resident *resident = &process->resident;
    bool is_first_look = !resident->now.bytes;
    resident->now = resident_parse(statm, process_our_bytes(process));
    // A forked child begins with its parent's pages. A process that plait attaches to may be such a child.
    if (is_first_look && (process->hello.forked_from || process->recording->options->pid)) {
        resident->overlap_bytes = resident->now.bytes;
        resident->mapped_then_bytes = resident->now.mapped_bytes;
    }
}

static void put(const struct process *process, enum event_kind kind, int64_t now_ns, int64_t bytes)
{
    struct event event = {.time_ns = recording_time(process->recording, now_ns),
                          .thread = process->threads.first_id,
                          .value = bytes};
    store_put_events(process->recording->writer, kind, &event, 1);
}

void resident_write(struct process *process, int64_t now_ns, bool may_overlap)
{
    struct resident *resident = &process->resident;
    if (!process->threads.first_id || !resident->now.bytes)
        return;
    if (!may_overlap) {
        resident->overlap_bytes = 0;
        resident->mapped_then_bytes = resident->now.mapped_bytes;
    }
    int64_t newly_mapped_bytes = MAX(resident->now.mapped_bytes - resident->mapped_then_bytes, 0);
    int64_t bytes = resident->now.bytes / 1024 * 1024;
    int64_t overlap_bytes = MIN((resident->overlap_bytes + newly_mapped_bytes) / 1024 * 1024, bytes);

    if (overlap_bytes != resident->written_overlap_bytes || (may_overlap && !resident->has_written_overlap)) {
        put(process, EVENT_OVERLAP, now_ns, overlap_bytes);
        resident->written_overlap_bytes = overlap_bytes;
        resident->has_written_overlap = true;
    }
    if (bytes != resident->written_bytes || now_ns - resident->written_at_ns >= LONGEST_SILENCE_NS) {
        put(process, EVENT_RESIDENT, now_ns, bytes);
        resident->written_bytes = bytes;
        resident->written_at_ns = now_ns;
    }
}
