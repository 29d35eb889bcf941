#include "memory/footprint.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/numbers.h"
#include "record/process.h"

#define CREDIT_NS SECOND // so that a short run has some readings too
enum { COSTS_BETWEEN_READINGS = 50, LARGE = 1 << 20 };

// -1 if the kernel is too old to say.
static int64_t bytes_of(const char *text, const char *label)
{
    const char *line = strstr(text, label);
    return line ? strtoll(line + strlen(label), NULL, 10) * 1024 : -1;
}

static int64_t count_untouched(const struct footprint *footprint)
{
    enum { PRESENT = 63, SWAPPED = 62 };
    SCOPED(drop_fd) int fd = openat(footprint->process->proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    uint64_t page_size = (uint64_t)getpagesize(), entries[4096], untouched = 0;
    vec_each (block, &footprint->blocks) {
        ssize_t count = 1;
        for (uint64_t page = round_up(block->start, page_size) / page_size, end = block->end / page_size;
             page < end && count > 0; page += (uint64_t)count) {
            count = pread(fd, entries, MIN(sizeof entries, (end - page) * sizeof *entries),
                          (off_t)(page * sizeof *entries)) /
                    (ssize_t)sizeof *entries;
            for (ssize_t i = 0; i < count; i++)
                untouched += !(entries[i] >> PRESENT & 1) && !(entries[i] >> SWAPPED & 1);
        }
    }
    return (int64_t)(untouched * page_size);
}

static void put(const struct footprint *footprint, enum event_kind kind, int64_t bytes)
{
    const struct process *process = footprint->process;
    struct event event = {.time_ns = footprint->time_ns,
                          .thread = process->threads.first_id,
                          .value = MAX(bytes, 0) / 1024 * 1024};
    store_put_events(process->recording->writer, kind, &event, 1);
}

// A copy turns a shared page into a private one. Pages are also shared no more when the child frees them,
// and private ones also come from its own blocks.
static int64_t count_copied(struct footprint *footprint, const char *text)
{
    int64_t private = bytes_of(text, "\nPrivate_Dirty:"), shared = bytes_of(text, "\nAnonymous:") - private;
    footprint->most_shared_bytes = MAX(footprint->most_shared_bytes, shared);
    return MIN(footprint->most_shared_bytes - shared, private - footprint->heap_bytes);
}

static void *read_footprint(void *context)
{
    struct footprint *footprint = context;
    char text[4096];
    int64_t untouched = count_untouched(footprint);
    SCOPED(drop_fd) int fd = openat(footprint->process->proc_fd, "smaps_rollup", O_RDONLY | O_CLOEXEC);
    ssize_t size = read(fd, text, sizeof text - 1);
    text[MAX(size, 0)] = '\0';
    int64_t proportional = bytes_of(text, "\nPss:"), files = bytes_of(text, "\nPss_File:");
    if (proportional > 0) {
        put(footprint, EVENT_PROPORTIONAL,
            proportional - footprint->our_bytes / 2); // the recorder has the other half
        put(footprint, EVENT_FILE_BACKED, files >= 0 ? files : proportional - bytes_of(text, "\nAnonymous:"));
        put(footprint, EVENT_SHARED, bytes_of(text, "\nPss_Shmem:") - footprint->our_bytes / 2);
        put(footprint, EVENT_UNTOUCHED, untouched);
        put(footprint, EVENT_RESERVED, footprint->reserved_bytes);
        if (footprint->process->hello.forked_from)
            put(footprint, EVENT_COPIED, count_copied(footprint, text));
    }
    footprint->cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    return NULL;
}

static void add_large(region_vec *out, const region_vec *regions)
{
    vec_each (region, regions)
        if (region->cohort && region->end - region->start >= LARGE)
            vec_push(out, *region);
}

void footprint_tend(struct process *process, int64_t now_ns, size_t process_count)
{
    struct footprint *footprint = &process->footprint;
    const struct live_heap *heap = &process->heap.live;
    if (!heap->interval || !process->threads.first_id ||
        (footprint->is_reading && pthread_tryjoin_np(footprint->reader, NULL) != 0))
        return;
    int64_t time_ns = recording_time(process->recording, now_ns), since_ns = time_ns - footprint->time_ns;
    if (footprint->is_reading)
        footprint->paid_until_ns = MAX(footprint->paid_until_ns, footprint->time_ns) +
                                   footprint->cost_ns * COSTS_BETWEEN_READINGS * (int64_t)process_count;
    footprint->is_reading = false;
    bool has_run = process->cpu_ns != footprint->cpu_then_ns; // else only others can have changed its share
    if (time_ns + CREDIT_NS < footprint->paid_until_ns || (!has_run && since_ns < SECOND))
        return;
    footprint->cpu_then_ns = process->cpu_ns;
    footprint->process = process;
    footprint->time_ns = time_ns;
    footprint->heap_bytes = heap->ledger.bytes;
    footprint->reserved_bytes = heap->reserved_bytes;
    footprint->our_bytes = process_our_bytes(process);
    footprint->blocks.count = 0;
    add_large(&footprint->blocks, &heap->large);
    add_large(&footprint->blocks, &heap->mappings);
    footprint->is_reading = pthread_create(&footprint->reader, NULL, read_footprint, footprint) == 0;
}

void footprint_fini(struct footprint *footprint)
{
    if (footprint->is_reading)
        pthread_join(footprint->reader, NULL);
    vec_fini(&footprint->blocks);
}
