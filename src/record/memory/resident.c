#include "record/memory/resident.h"

#include <unistd.h>

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "record/core/process.h"
#include "record/memory/memory_source.h"
#include "record/ranges/range_source.h"

#define LONGEST_SILENCE_NS (10 * SECOND)

struct resident_size resident_parse(const char *statm, int64_t our_bytes)
{
    enum { RESIDENT = 1, MAPPED = 2 };
    int64_t bytes = (int64_t)proc_number(statm, RESIDENT) * getpagesize();
    int64_t mapped_bytes = (int64_t)proc_number(statm, MAPPED) * getpagesize();
    return (struct resident_size){MAX(bytes - our_bytes, 0), MAX(mapped_bytes - our_bytes, 0)};
}

int64_t resident_our_bytes(const struct process *process)
{
    if (process->hello.is_read_only)
        return 0;
    // Besides the ring buffer, threads write their NVTX ranges to blocks of the shared memory.
    size_t range_bytes = ranges_of_process(process)->highest_block * sizeof(struct wire_block);
    return (int64_t)(process->ring.touched + range_bytes);
}

void resident_update(struct process *process, const char *statm)
{
    struct resident *resident = &memory_of_process(process)->resident;
    bool is_first_look = !resident->now.bytes;
    resident->now = resident_parse(statm, resident_our_bytes(process));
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

// Writes a peak that no poll has seen, as lasting a microsecond. If processes share pages, it is not known
// whose the spike's pages were, so they count as overlap. The spike then shows only if it is higher than the
// sum.
static void write_spike(struct process *process, int64_t time_ns, int64_t peak_bytes)
{
    enum { PARTS_THAT_MATTER = 50, LEAST_BYTES = 1 << 20 };
    struct resident *resident = &memory_of_process(process)->resident;
    int64_t bytes = (peak_bytes - resident_our_bytes(process)) / 1024 * 1024;
    if (bytes < resident->highest_bytes + MAX(resident->highest_bytes / PARTS_THAT_MATTER, LEAST_BYTES))
        return;
    resident->highest_bytes = bytes;
    put(process, EVENT_RESIDENT, time_ns, bytes);
    put(process, EVENT_RESIDENT, time_ns + MICROSECOND, resident->written_bytes);
    if (process->recording->process_count > 1 &&
        (resident->has_written_overlap || !resident->written_bytes)) {
        put(process, EVENT_OVERLAP, time_ns,
            resident->written_overlap_bytes + bytes - resident->written_bytes);
        put(process, EVENT_OVERLAP, time_ns + MICROSECOND, resident->written_overlap_bytes);
    }
}

// Checks the kernel's high-water mark. If plait has attached, that may be from before the recording, so only
// its rises count.
static void look_for_spike(struct process *process, int64_t now_ns)
{
    struct resident *resident = &memory_of_process(process)->resident;
    resident->highest_bytes = MAX(resident->highest_bytes, resident->now.bytes);
    if (process->cpu_ns == resident->cpu_then_ns)
        return;
    resident->cpu_then_ns = process->cpu_ns;
    SCOPED(drop_vec) buffer status = {0};
    proc_read_whole(process->proc_fd, "status", &status);
    int64_t peak_bytes = strtoll(proc_status_field(buffer_text(&status), "VmHWM"), NULL, 10) * 1024;
    if (!resident->polled_at_ns && process->recording->options->pid)
        resident->highest_bytes = MAX(resident->highest_bytes, peak_bytes);
    else
        write_spike(process, now_ns - 2 * MICROSECOND, peak_bytes);
}

void resident_finish(struct process *process)
{
    const struct resident *resident = &memory_of_process(process)->resident;
    int64_t since_ns = MAX(resident->polled_at_ns, process->hello.time_ns);
    bool knows_earlier_peak = resident->polled_at_ns || !process->recording->options->pid;
    if (process->threads.first_id && knows_earlier_peak)
        write_spike(process, since_ns + (process->last_seen_ns - since_ns) / 2,
                    (int64_t)process->shared->resident_peak_kib * 1024);
}

void resident_write(struct process *process, int64_t now_ns, bool may_overlap)
{
    struct resident *resident = &memory_of_process(process)->resident;
    // Events belong to the first thread, so there can be none until that is known.
    if (!process->threads.first_id || !resident->now.bytes)
        return;
    look_for_spike(process, now_ns);
    resident->polled_at_ns = now_ns;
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
