#include "record/memory/arena_readings.h"

#include <fcntl.h>

#include "common/base/cleanup.h"
#include "record/memory/memory_source.h"

// A reading must be followed by COST_MULTIPLE times its CPU time without one. The credit allows some in
// advance.
#define CREDIT_NS SECOND
#define SHORTEST_PERIOD_NS (10 * MILLISECOND)
// The agent gives up waiting for a reading after five seconds. The process may be another program by then.
#define LONGEST_LEAVING_NS (4 * SECOND)
// A kernel that cannot pass over empty stretches would take too long over a larger arena.
#define LARGEST_WITHOUT_SKIPPING (UINT64_C(64) << 30)
enum {
    COST_MULTIPLE = 50,
    // Pages can also go unreported, through a raw system call or because the kernel takes lazily freed ones.
    // Each reading checks one of this many parts of the known pages.
    PARTS_TO_CHECK = 64,
    // New pages wait for a sample of the code that has touched them, for this many sampling intervals.
    INTERVALS_TO_WAIT = 3,
    // The kernel marks pages as lazily freed in batches, so its count lags a little.
    LEAST_REUSED_BYTES = 1 << 20,
    MOST_RELEASING = 1 << 20,
};

static struct arenas *arenas_of(const struct process *process)
{
    return &memory_of_process(process)->arenas;
}

static int64_t time_now(const struct process *process)
{
    return recording_time(process->recording, clock_now_ns());
}

// Stands for code that no sample has found.
static struct touch unsampled_touch(struct process *process, location_id marker)
{
    struct recording *recording = process->recording;
    location_id unsampled = catalog_marker(recording->catalog, MARKER_UNSAMPLED);
    struct event origin = {.time_ns = arenas_of(process)->readings.applied_at_ns,
                           .thread = process->threads.first_id,
                           .stack = store_intern_stack(recording->writer, &unsampled, 1)};
    return (struct touch){origin, .marker = marker, .weight = 1};
}

// Resident pages, from a reading or from the agent.
struct found_pages {
    const page_set_vec *sets; // in the order of their addresses
    uint64_t start, end;      // the addresses between which they were looked for
    bool may_wait;            // a later reading would find them again
};

// Whether new pages without a touch should be left for a later reading, since a sample may yet come.
static bool keeps_waiting(const struct process *process, struct region *arena)
{
    const struct recording *recording = process->recording;
    int64_t time_ns = arenas_of(process)->readings.read_at_ns;
    if (!arena->waiting_since_ns)
        arena->waiting_since_ns = time_ns;
    return time_ns - arena->waiting_since_ns <
           INTERVALS_TO_WAIT * MAX(recording->interval_ns, recording->tick_ns);
}

static void count_in_arena(struct process *process, struct region *arena, struct found_pages found)
{
    struct arenas *arenas = arenas_of(process);
    SCOPED(drop_vec) touch_vec touches = {0};
    touches_spend(&arenas->touches, TOUCH_OF_NEW_PAGE, MAX(arena->start, found.start),
                  MIN(arena->end, found.end), &touches);
    if (!touches.count && found.may_wait && keeps_waiting(process, arena))
        return;
    arena->waiting_since_ns = 0;
    if (!touches.count) {
        const struct touch *newest = touches_find_newest(&arenas->touches, arena);
        vec_push(&touches, newest ? *newest : unsampled_touch(process, arena->marker));
    }
    arena_heap_add(&arenas->heap, found.sets, &touches, arena->marker);
}

// Counts those of the pages that are new, and lie in arenas.
static void count_new_pages(struct process *process, struct found_pages found)
{
    struct arenas *arenas = arenas_of(process);
    const page_set_vec *sets = found.sets;
    SCOPED(drop_vec) page_set_vec inside = {0};
    found.sets = &inside;
    size_t next = 0;
    for (size_t i = regions_first_ending_after(&arenas->regions, found.start);
         i < arenas->regions.count && next < sets->count && process->threads.first_id; i++) {
        struct region *arena = &arenas->regions.at[i];
        uint64_t first_page = arenas_page_of(arenas, arena->start),
                 end_page = arenas_page_of(arenas, arena->end);
        while (next < sets->count && sets->at[next].group < first_page / WIRE_GROUP_PAGES)
            next++;
        inside.count = 0;
        for (size_t at = next; at < sets->count && sets->at[at].group * WIRE_GROUP_PAGES < end_page; at++) {
            struct page_set set = sets->at[at];
            set.pages &= pages_between(set.group, first_page, end_page);
            set.pages &= ~page_groups_resident(&arenas->heap.groups, set.group);
            if (set.pages)
                vec_push(&inside, set);
        }
        if (inside.count)
            count_in_arena(process, arena, found);
    }
}

// How many of the lazily freed pages are in use again, at least and at most. The two differ by the pages that
// have been on their way back to the kernel since the lazy reading began.
struct reuse {
    int64_t least, most;
};

static struct reuse find_reuse(const struct arenas *arenas)
{
    const struct arena_readings *readings = &arenas->readings;
    int64_t still_freed = readings->lazy_reading.bytes / (int64_t)arenas->heap.page_size;
    int64_t reused = arenas->heap.lazily_freed_pages - still_freed;
    int64_t doubt = MAX(readings->releasing_pages - readings->lazy_reading.released_pages, 0);
    return (struct reuse){reused - doubt, reused + doubt};
}

static bool exceeds_counted_reuse(const struct arenas *arenas, int64_t pages)
{
    return pages - arenas->heap.reused_pages >= LEAST_REUSED_BYTES / (int64_t)arenas->heap.page_size;
}

static bool has_more_reuse(const struct arenas *arenas)
{
    return arenas->readings.lazy_reading.time_ns && exceeds_counted_reuse(arenas, find_reuse(arenas).least);
}

static void apply_lazy_reading(struct process *process)
{
    struct arenas *arenas = arenas_of(process);
    struct reuse reuse = find_reuse(arenas);
    arena_heap_limit_reused(&arenas->heap, reuse.most);
    if (has_more_reuse(arenas)) {
        SCOPED(drop_vec) touch_vec touches = {0};
        touches_spend(&arenas->touches, TOUCH_OF_FREED_PAGE, 0, UINT64_MAX, &touches);
        const struct touch *newest = touches_find_newest_reuse(&arenas->touches);
        if (!touches.count)
            vec_push(&touches, newest ? *newest : unsampled_touch(process, arenas->readings.lazy_marker));
        arena_heap_add_reused(&arenas->heap, reuse.least - arenas->heap.reused_pages, &touches);
    } else if (!exceeds_counted_reuse(arenas, reuse.most)) {
        touches_spend_reuse_before(&arenas->touches, arenas->readings.lazy_reading.time_ns);
    }
    arenas->readings.lazy_reading = (struct lazy_reading){0};
}

void arena_readings_take_lazy(struct process *process, struct lazy_reading reading)
{
    struct arenas *arenas = arenas_of(process);
    if (arenas->heap.lazily_freed_pages && reading.bytes >= 0)
        arenas->readings.lazy_reading = reading;
}

static bool find_added_pages(const struct arenas *arenas, struct page_reader *reader)
{
    vec_each (arena, &arenas->regions) {
        if (arena->end - arena->start > LARGEST_WITHOUT_SKIPPING && !page_reader_can_skip(reader))
            continue;
        if (!page_reader_find_added(reader, arenas_page_of(arenas, arena->start),
                                    arenas_page_of(arenas, arena->end)))
            return false;
    }
    return true;
}

// With `checks_all` it looks for all the pages that have gone.
static void read_page_map(struct process *process, bool checks_all)
{
    struct arenas *arenas = arenas_of(process);
    struct arena_readings *readings = &arenas->readings;
    page_changes_fini(&readings->changes);
    readings->read_at_ns = time_now(process);
    readings->has_checked_all = checks_all;
    SCOPED(drop_fd) int fd = openat(process->proc_fd, "pagemap", O_RDONLY | O_CLOEXEC);
    struct page_reader reader = {.pagemap_fd = fd,
                                 .zero_pages = zero_pages_of_process(process->pid, fd),
                                 .shared_pages = readings->shared_pages,
                                 .known = &arenas->heap.groups,
                                 .changes = &readings->changes};
    uint64_t parts = checks_all ? 1 : PARTS_TO_CHECK;
    readings->is_pending = fd >= 0 && find_added_pages(arenas, &reader) &&
                           page_reader_find_gone(&reader, readings->count % parts, parts);
    readings->count++;
}

// An idle process is read until all its pages have been checked once more.
static bool is_reading_due(const struct process *process, int64_t time_ns)
{
    const struct arena_readings *readings = &arenas_of(process)->readings;
    bool may_have_changed = process->cpu_ns != readings->cpu_ns || readings->idle_count < PARTS_TO_CHECK ||
                            readings->lazy_reading.time_ns;
    return may_have_changed && time_ns >= readings->read_at_ns + SHORTEST_PERIOD_NS &&
           time_ns + CREDIT_NS >= readings->paid_until_ns;
}

void arena_readings_read(struct process *process)
{
    struct arenas *arenas = arenas_of(process);
    struct arena_readings *readings = &arenas->readings;
    readings->is_pending = false;
    if (!arenas->regions.count || readings->leaving_at_ns || process->ended ||
        !is_reading_due(process, time_now(process)))
        return;
    readings->idle_count = process->cpu_ns == readings->cpu_ns ? readings->idle_count + 1 : 0;
    readings->cpu_ns = process->cpu_ns;
    int64_t cpu_before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    // Lazily freed pages that the kernel has taken would pass for reused ones.
    read_page_map(process, has_more_reuse(arenas));
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_before_ns;
    int64_t rest_ns = cost_ns * COST_MULTIPLE * (int64_t)process->recording->processes.count;
    readings->paid_until_ns = MAX(readings->paid_until_ns, readings->read_at_ns) + rest_ns;
}

static void apply_reading(struct process *process, bool may_wait)
{
    struct arenas *arenas = arenas_of(process);
    struct arena_readings *readings = &arenas->readings;
    if (!readings->is_pending)
        return;
    readings->is_pending = false;
    slice_sums_advance(arenas->heap.slice_sums, readings->read_at_ns);
    arena_heap_free(&arenas->heap, &readings->changes.gone, false);
    vec_each (set, &readings->changes.inherited)
        arena_heap_add_inherited(&arenas->heap, *set);
    count_new_pages(process, (struct found_pages){&readings->changes.added, 0, UINT64_MAX, may_wait});
    page_changes_fini(&readings->changes);
    if (readings->lazy_reading.time_ns && (readings->has_checked_all || !has_more_reuse(arenas)))
        apply_lazy_reading(process);
    if (readings->shared_pages == SHARED_ARE_INHERITED)
        readings->shared_pages = SHARED_MAY_BE_OWN;
    readings->applied_at_ns = readings->read_at_ns;
    touches_settle(&arenas->touches, readings->read_at_ns);
}

void arena_readings_apply(struct process *process)
{
    apply_reading(process, true);
}

static bool take_request(struct process *process, const struct ring_record *record)
{
    struct arenas *arenas = arenas_of(process);
    struct arena_readings *readings = &arenas->readings;
    struct wire_read_arenas request;
    if (!ring_record_copy(record, &request, sizeof request) || !recording_is_plausible(request.time_ns))
        return false;
    readings->is_pending = false;
    if (arenas->regions.count && clock_now_ns() - request.time_ns < LONGEST_LEAVING_NS) {
        if (arenas->heap.lazily_freed_pages)
            arena_readings_take_lazy(process,
                                     (struct lazy_reading){time_now(process), readings->released_pages,
                                                           footprint_read_lazily_freed(process->proc_fd)});
        read_page_map(process, true);
        apply_reading(process, false);
    }
    if (request.occasion == WIRE_BEFORE_LEAVING)
        readings->leaving_at_ns = MAX(time_now(process), 1);
    if (request.occasion == WIRE_BEFORE_TEARDOWN) {
        arenas->has_ended = true;
        arenas->regions.count = 0;
    }
    return true;
}

void arena_readings_see_sample(struct arena_readings *readings, int64_t time_ns)
{
    if (time_ns > readings->leaving_at_ns + LONGEST_LEAVING_NS)
        readings->leaving_at_ns = 0;
}

static bool take_resident_pages(struct arenas *arenas, const struct ring_record *record)
{
    struct arena_readings *readings = &arenas->readings;
    struct wire_resident_pages resident;
    if (!ring_record_copy(record, &resident, sizeof resident) ||
        resident.first_group > arenas_page_of(arenas, ARENAS_ADDRESS_LIMIT) / WIRE_GROUP_PAGES ||
        readings->releasing.count > MOST_RELEASING)
        return false;
    for (uint64_t i = 0; i < WIRE_GROUPS_IN_A_RECORD; i++) {
        struct page_set set = {resident.first_group + i, resident.pages[i]};
        readings->releasing_pages += pages_count(set.pages);
        set.pages &= ~page_groups_resident(&arenas->heap.groups, set.group);
        // Until a forked child's first reading, it is not known which pages it has from its parent.
        if (set.pages && readings->shared_pages != SHARED_ARE_INHERITED)
            vec_push(&readings->releasing, set);
    }
    return true;
}

// Moves those of the pages that have the numbers from `first` to before `end` to `out`.
static void move_pages_between(page_set_vec *sets, uint64_t first, uint64_t end, page_set_vec *out)
{
    size_t kept = 0;
    vec_each (set, sets) {
        uint64_t moved = set->pages & pages_between(set->group, first, end);
        bool is_in_order = !out->count || out->at[out->count - 1].group < set->group;
        if (moved && is_in_order) // two calls may be giving the same pages back
            vec_push(out, {set->group, moved});
        set->pages &= ~moved;
        if (set->pages)
            sets->at[kept++] = *set;
    }
    sets->count = kept;
}

static bool take_release(struct process *process, const struct ring_record *record)
{
    struct arenas *arenas = arenas_of(process);
    struct arena_readings *readings = &arenas->readings;
    struct wire_pages_released released;
    if (!ring_record_copy(record, &released, sizeof released) || released.address > ARENAS_ADDRESS_LIMIT ||
        released.size > ARENAS_ADDRESS_LIMIT || released.resident_pages > UINT32_MAX)
        return false;
    readings->released_pages += (int64_t)released.resident_pages;
    uint64_t start = released.address, end = round_up(start + released.size, arenas->heap.page_size);
    SCOPED(drop_vec) page_set_vec unread = {0};
    move_pages_between(&readings->releasing, arenas_page_of(arenas, start), arenas_page_of(arenas, end),
                       &unread);
    slice_sums_advance(arenas->heap.slice_sums, tick_clock_time(&process->recording->clock, released.ticks));
    count_new_pages(process, (struct found_pages){&unread, start, end, false});
    if (released.release_kind == WIRE_PAGES_KEPT || arenas->has_ended)
        return true;
    bool is_lazy = released.release_kind == WIRE_PAGES_LAZILY_FREED;
    size_t first = regions_first_ending_after(&arenas->regions, start);
    if (is_lazy && first < arenas->regions.count && arenas->regions.at[first].start < end)
        readings->lazy_marker = arenas->regions.at[first].marker;
    arenas_free_pages(arenas, start, end, is_lazy);
    return true;
}

bool arena_readings_take_record(struct process *process, const struct ring_record *record)
{
    if (!process->recording->options->memory_interval)
        return false;
    if (record->kind == WIRE_READ_ARENAS)
        return take_request(process, record);
    if (record->kind == WIRE_RESIDENT_PAGES)
        return take_resident_pages(arenas_of(process), record);
    return take_release(process, record);
}

void arena_readings_fini(struct arena_readings *readings)
{
    page_changes_fini(&readings->changes);
    vec_fini(&readings->releasing);
}
