#include "record/memory/footprint.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "common/base/cleanup.h"
#include "common/base/numbers.h"
#include "common/base/proc.h"
#include "common/wire/zero_pages.h"
#include "record/core/process.h"
#include "record/memory/memory_source.h"
#include "record/memory/outside_heap.h"

// The page map is read in windows. A reservation can be terabytes, so only a limited number of its windows
// are read.
enum { WINDOW_PAGES = 512, MOST_WINDOWS_OF_A_RESERVATION = 4096 };

// A region has a `cohort`, the group of allocations that it is counted in, only if it counts as heap.
static void add_large(struct footprint *footprint, const region_vec *regions, const region_vec *arenas)
{
    vec_each (region, regions)
        if (region->end - region->start >= WIRE_LARGE_BLOCK && !regions_holding(arenas, region->start))
            vec_push(region->cohort ? &footprint->blocks : &footprint->reservations, *region);
}

void footprint_init(struct footprint *footprint, const struct process *process)
{
    const struct live_heap *heap = &memory_of_process(process)->heap.live;
    const struct arenas *arenas = &memory_of_process(process)->arenas;
    int64_t arena_bytes = arenas->heap.counted_pages * getpagesize();
    *footprint =
        (struct footprint){.process = process->id,
                           .thread = process->threads.first_id,
                           .pid = process->pid,
                           .is_forked = process->hello.forked_from != 0,
                           .heap_bytes = heap->slice_sums.bytes,
                           .reserved_bytes = heap->reserved_bytes - arena_bytes,
                           .released_pages = arenas->readings.released_pages,
                           .lazily_freed_bytes = -1,
                           .our_bytes = resident_our_bytes(process),
                           .before = memory_of_process(process)->resident.now,
                           .most_shared_bytes = memory_of_process(process)->poller.most_shared_bytes};
    add_large(footprint, &heap->large, &arenas->regions);
    add_large(footprint, &heap->mappings, &arenas->regions);
}

// The bytes of a region's whole pages that take neither memory nor swap, or -1 if the process has gone. If it
// takes more than `most_windows` to cover the region, evenly spread ones give an estimate. `zero_pages` finds
// the pages that were only read, and so map the kernel's zero page.
static int64_t count_untouched(int pagemap_fd, struct zero_pages *zero_pages, const struct region *region,
                               uint64_t most_windows)
{
    enum { PRESENT = 63, SWAPPED = 62 };
    uint64_t page_size = (uint64_t)getpagesize(), entries[WINDOW_PAGES];
    uint64_t first = round_up(region->start, page_size) / page_size, end = region->end / page_size;
    uint64_t stride = MAX((end - first) / most_windows, WINDOW_PAGES);
    int64_t seen = 0, untouched = 0;
    unsigned char is_present[WINDOW_PAGES];
    for (uint64_t page = first; page < end; page += stride) {
        size_t count = MIN(end - page, WINDOW_PAGES), size = count * sizeof *entries;
        if (pread(pagemap_fd, entries, size, (off_t)(page * sizeof *entries)) != (ssize_t)size)
            return -1;
        seen += (int64_t)count;
        for (size_t i = 0; i < count; i++) {
            is_present[i] = entries[i] >> PRESENT & 1;
            untouched += !is_present[i] && !(entries[i] >> SWAPPED & 1);
        }
        untouched += (int64_t)zero_pages_count(zero_pages, page, count, is_present);
    }
    return seen ? part_of((int64_t)((end - first) * page_size), untouched, seen) : 0;
}

static void add_used_reservation(struct footprint *footprint, stack_id stack, int64_t bytes)
{
    vec_each (used, &footprint->used_reservations) {
        if (used->stack == stack) {
            used->value += bytes;
            return;
        }
    }
    vec_push(&footprint->used_reservations, {.stack = stack, .value = bytes});
}

static bool read_page_map(struct footprint *footprint, int proc_fd)
{
    if (!footprint->blocks.count && !footprint->reservations.count)
        return true;
    SCOPED(drop_fd) int fd = openat(proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    SCOPED(zero_pages_fini) struct zero_pages zero_pages = zero_pages_of_process(footprint->pid, fd);
    vec_each (block, &footprint->blocks) {
        block->untouched = count_untouched(fd, &zero_pages, block, UINT64_MAX);
        if (block->untouched < 0)
            return false;
        footprint->untouched_bytes += block->untouched;
        if (zero_pages.cannot_scan)
            footprint->unchecked_bytes += (int64_t)(block->end - block->start) - block->untouched;
    }
    int64_t heap_in_use = footprint->heap_bytes - footprint->untouched_bytes;
    int64_t outside_heap = footprint->before.bytes - footprint->before.mapped_bytes - heap_in_use;
    if (outside_heap < OUTSIDE_HEAP_LEAST_BYTES)
        return true;
    vec_each (reservation, &footprint->reservations) {
        int64_t untouched = count_untouched(fd, &zero_pages, reservation, MOST_WINDOWS_OF_A_RESERVATION);
        int64_t used = (int64_t)(reservation->end - reservation->start) - untouched;
        if (untouched >= 0 && used >= getpagesize() && reservation->stack)
            add_used_reservation(footprint, reservation->stack, used);
    }
    return true;
}

// The value of a line in smaps_rollup; -1 if the kernel is too old to have it.
static int64_t bytes_of(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    return line ? strtoll(line + strlen(label), NULL, 10) * 1024 : -1;
}

// Estimates the bytes that copy-on-write has copied. A copy turns a shared page into a private one. Shared
// pages also go when they are freed, and private ones also come from the process's own heap, so the lesser
// change is taken.
static int64_t count_copied(struct footprint *footprint, const char *text)
{
    int64_t private = bytes_of(text, "\nPrivate_Dirty:"), shared = bytes_of(text, "\nAnonymous:") - private;
    footprint->most_shared_bytes = MAX(footprint->most_shared_bytes, shared);
    return MIN(footprint->most_shared_bytes - shared, private - footprint->heap_bytes);
}

void footprint_read(struct footprint *footprint)
{
    SCOPED(drop_fd) int proc_fd = proc_open(footprint->pid);
    if (!read_page_map(footprint, proc_fd)) {
        footprint->blocks.count = 0;
        footprint->untouched_bytes = footprint->unchecked_bytes = 0;
    }
    SCOPED(drop_vec) buffer rollup = {0};
    proc_read_whole(proc_fd, "smaps_rollup", &rollup);
    const char *text = buffer_text(&rollup);
    int64_t resident = bytes_of(text, "\nRss:"), anonymous = bytes_of(text, "\nAnonymous:");
    int64_t proportional = bytes_of(text, "\nPss:"), files = bytes_of(text, "\nPss_File:");
    int64_t our_share = footprint->our_bytes / 2; // the recorder has the other half

    // The pages of a process that is ending are in the others' shares already, so it counts as having none.
    if (proportional <= 0 && !resident_parse(proc_read(proc_fd, "statm").text, 0).bytes) {
        footprint->is_read = true;
        footprint->size = footprint->before;
        footprint->blocks.count = footprint->used_reservations.count = 0;
        footprint->untouched_bytes = footprint->reserved_bytes = 0;
        return;
    }
    footprint->is_read = proportional > 0;
    footprint->size =
        (struct resident_size){resident - footprint->our_bytes, resident - anonymous - footprint->our_bytes};
    footprint->proportional_bytes = proportional - our_share;
    footprint->private_bytes = bytes_of(text, "\nPrivate_Clean:") + bytes_of(text, "\nPrivate_Dirty:");
    footprint->file_bytes = files >= 0 ? files : proportional - anonymous;
    footprint->shared_memory_bytes = bytes_of(text, "\nPss_Shmem:") - our_share;
    int64_t held_bytes = MAX(resident, footprint->before.bytes) + bytes_of(text, "\nSwap:");
    footprint->has_hidden_zero_pages = footprint->unchecked_bytes > held_bytes;
    footprint->copied_bytes = count_copied(footprint, text);
    footprint->lazily_freed_bytes = bytes_of(text, "\nLazyFree:");
}

int64_t footprint_read_lazily_freed(int proc_fd)
{
    SCOPED(drop_vec) buffer rollup = {0};
    proc_read_whole(proc_fd, "smaps_rollup", &rollup);
    return bytes_of(buffer_text(&rollup), "\nLazyFree:");
}

void footprint_discount_changes(struct footprint *footprint)
{
    // The kernel keeps the polled sizes for each CPU, and sums them only now and then.
    enum { INACCURACY = 1 << 20 };
    SCOPED(drop_fd) int proc_fd = proc_open(footprint->pid);
    struct resident_size after = resident_parse(proc_read(proc_fd, "statm").text, footprint->our_bytes);
    int64_t come_bytes = MAX(footprint->size.mapped_bytes - footprint->before.mapped_bytes - INACCURACY, 0);
    int64_t gone_bytes = MAX(footprint->size.bytes - after.bytes - INACCURACY, 0);
    int64_t share_bytes = MAX(footprint->proportional_bytes - footprint->private_bytes, 0);
    footprint->proportional_bytes -= MIN(come_bytes + gone_bytes, share_bytes);
}

static void put(struct store_writer *writer, enum event_kind kind, struct event event, int64_t bytes)
{
    event.value = MAX(bytes, 0) / 1024 * 1024;
    store_put_events(writer, kind, &event, 1);
}

void footprint_write(const struct footprint *footprint, struct store_writer *writer, int64_t time_ns)
{
    struct event event = {.time_ns = time_ns, .thread = footprint->thread};
    put(writer, EVENT_PROPORTIONAL, event, footprint->proportional_bytes);
    put(writer, EVENT_FILE_BACKED, event, footprint->file_bytes);
    put(writer, EVENT_SHARED, event, footprint->shared_memory_bytes);
    put(writer, EVENT_UNTOUCHED, event, footprint->untouched_bytes);
    put(writer, EVENT_RESERVED, event, footprint->reserved_bytes);
    if (footprint->is_forked)
        put(writer, EVENT_COPIED, event, footprint->copied_bytes);
    vec_each (used, &footprint->used_reservations) {
        event.stack = used->stack;
        put(writer, EVENT_RESERVATION_USED, event, used->value);
    }
}

void footprint_fini(struct footprint *footprint)
{
    vec_fini(&footprint->blocks);
    vec_fini(&footprint->reservations);
    vec_fini(&footprint->used_reservations);
}
