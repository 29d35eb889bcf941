#include "record/memory/arenas.h"

#include <unistd.h>

#include "common/base/cleanup.h"
#include "common/base/text.h"
#include "record/memory/memory_source.h"

enum { MOST_MOVING = 1024 };

void arenas_init(struct process *process)
{
    struct process_memory *memory = memory_of_process(process);
    memory->arenas.heap = (struct arena_heap){.slice_sums = &memory->heap.live.slice_sums,
                                              .worker_cohorts = &memory->heap.worker_cohorts,
                                              .writer = process->recording->writer,
                                              .page_size = (uint64_t)getpagesize()};
    memory->arenas.readings.applied_at_ns = process->threads.start_ns;
}

void arenas_free_pages(struct arenas *arenas, uint64_t start, uint64_t end, bool is_lazy)
{
    uint64_t first_page = arenas_page_of(arenas, start), end_page = arenas_page_of(arenas, end);
    SCOPED(drop_vec) page_set_vec sets = {0};
    page_groups_list(&arenas->heap.groups, first_page, end_page, &sets);
    arena_heap_free(&arenas->heap, &sets, is_lazy);
    page_changes_forget(&arenas->readings.changes, first_page, end_page);
}

static void remove_between(struct arenas *arenas, uint64_t start, uint64_t end)
{
    for (struct region_cut cut; regions_cut(&arenas->regions, start, end, &cut);)
        arenas_free_pages(arenas, cut.piece.start, cut.piece.end, false);
}

// The whole pages that a call of mmap or munmap is about. It is empty if the kernel would refuse them.
static struct region pages_of_call(const struct arenas *arenas, uint64_t address, uint64_t size)
{
    if (address % arenas->heap.page_size || address >= ARENAS_ADDRESS_LIMIT)
        return (struct region){0};
    return (struct region){.start = address, .end = address + round_up(size, arenas->heap.page_size)};
}

// The frame [first touch], whose module is the library that has called mmap.
static location_id make_marker(const struct process *process)
{
    struct function_description marker = {
        .name = MARKER_FIRST_TOUCH, .module = "", .kind = FRAME_MARKER, .origin = ORIGIN_LIBRARY};
    vec_each (frame, &process->work.native.frames) {
        if (frame->library && frame->library->named.origin == ORIGIN_AGENT)
            continue;
        marker.module = frame->library ? text_file_name(frame->library->named.path) : "";
        break;
    }
    struct catalog *catalog = process->recording->catalog;
    return catalog_line(catalog, catalog_function(catalog, &marker), 0, 0);
}

// Returns the marker of the arena that the thread was moving, or 0. If the move has failed, that is put back.
static location_id end_move(struct arenas *arenas, int32_t tid, bool has_moved)
{
    vec_each (entry, &arenas->moving) {
        if (entry->tid != tid)
            continue;
        struct region region = entry->region;
        *entry = arenas->moving.at[--arenas->moving.count];
        if (!has_moved) {
            remove_between(arenas, region.start, region.end);
            regions_add(&arenas->regions, region);
        }
        return region.marker;
    }
    return 0;
}

void arenas_see_mapping(struct process *process, const struct wire_allocation *allocation,
                        struct event origin)
{
    struct arenas *arenas = &memory_of_process(process)->arenas;
    struct region arena = pages_of_call(arenas, allocation->address, allocation->size);
    if (arenas->has_ended || arena.start == arena.end)
        return;
    remove_between(arenas, arena.start, arena.end);
    if (allocation->source == WIRE_FROM_ARENA)
        arena.marker = make_marker(process);
    else if (allocation->source == WIRE_FROM_REMAPPING)
        arena.marker = end_move(arenas, allocation->tid, true);
    if (!arena.marker)
        return;
    arena.mapped_ns = origin.time_ns;
    regions_add(&arenas->regions, arena);
    struct errand errand = parallel_note_errand(process, allocation->tid, (stack_id)origin.stack);
    touches_add(&arenas->touches, (struct touch){origin, arena.start, arena.marker, .weight = 1,
                                                 .kind = TOUCH_BY_MAPPING, .errand = errand});
}

void arenas_see_block(struct arenas *arenas, uint64_t address)
{
    const struct region *arena = regions_holding(&arenas->regions, address);
    if (arena)
        remove_between(arenas, arena->start, arena->end);
}

// As with realloc, a move frees the old pages. The new ones are then found as if they had just been touched.
static void begin_move(struct arenas *arenas, int32_t tid, struct region moved)
{
    const struct region *arena = regions_holding(&arenas->regions, moved.start);
    if (arena && moved.start < moved.end && arenas->moving.count < MOST_MOVING) {
        moved.marker = arena->marker;
        moved.mapped_ns = arena->mapped_ns;
        vec_push(&arenas->moving, {tid, moved});
    }
    remove_between(arenas, moved.start, moved.end);
}

void arenas_see_free(struct arenas *arenas, const struct wire_free *freed)
{
    if (freed->free_kind == WIRE_FREED || arenas->has_ended)
        return;
    struct region pages = pages_of_call(arenas, freed->address, freed->size);
    if (freed->free_kind == WIRE_UNMAPPED)
        remove_between(arenas, pages.start, pages.end);
    else if (freed->free_kind == WIRE_MOVING_MAPPING)
        begin_move(arenas, freed->tid, pages);
    else if (freed->free_kind == WIRE_MOVED || freed->free_kind == WIRE_NOT_MOVED)
        end_move(arenas, freed->tid, freed->free_kind == WIRE_MOVED);
}

void arenas_find_callers(struct process *process, int64_t time_ns)
{
    vec_each (touch, &memory_of_process(process)->arenas.touches) {
        if (touch->errand.stack && touch->origin.time_ns <= time_ns) {
            parallel_put_under_caller(process, touch->errand, &touch->origin);
            touch->errand = (struct errand){0};
        }
    }
}

void arenas_inherit(struct process *child, const struct process *parent)
{
    struct arenas *own = &memory_of_process(child)->arenas, *parents = &memory_of_process(parent)->arenas;
    int64_t forked_ns = child->threads.start_ns;
    vec_each (arena, &parents->regions)
        if (arena->mapped_ns <= forked_ns)
            vec_push(&own->regions, {arena->start, arena->end, .marker = arena->marker});
    arena_heap_inherit(&own->heap, &parents->heap, forked_ns);
    own->readings.shared_pages = own->regions.count ? SHARED_ARE_INHERITED : SHARED_ARE_ZERO;
    if (parents->readings.shared_pages == SHARED_ARE_ZERO)
        parents->readings.shared_pages = SHARED_MAY_BE_OWN;
}

void arenas_fini(struct arenas *arenas)
{
    vec_fini(&arenas->regions);
    vec_fini(&arenas->moving);
    vec_fini(&arenas->touches);
    arena_heap_fini(&arenas->heap);
    arena_readings_fini(&arenas->readings);
}
