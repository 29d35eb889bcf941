#include "record/memory/live_heap.h"

#include "common/base/numbers.h"

static int64_t size_of(struct region region)
{
    return (int64_t)(region.end - region.start);
}

static inline struct weight weight_of_freed(struct region region, int64_t interval)
{
    struct weight weight = weight_of(size_of(region), interval);
    weight.untouched = region.untouched;
    return weight;
}

static inline void free_block(struct live_heap *heap, struct region block)
{
    if (block.cohort)
        slice_sums_free(&heap->slice_sums, block.cohort, weight_of_freed(block, heap->interval), 0);
}

static void free_mapping(struct live_heap *heap, struct region_cut cut)
{
    if (cut.piece.cohort)
        slice_sums_free(&heap->slice_sums, cut.piece.cohort, weight_of_freed(cut.piece, HEAP_EXACT),
                        cut.pieces_left);
    else
        heap->reserved_bytes -= size_of(cut.piece);
}

static void unmap(struct live_heap *heap, uint64_t start, uint64_t size)
{
    uint64_t end = start + round_up(size, heap->page_size);
    struct region_cut cut;
    while (regions_cut(&heap->mappings, start, end, &cut))
        free_mapping(heap, cut);
}

static inline struct region region_of(struct block block)
{
    return (struct region){block.address, block.address + block.size, .cohort = block.cohort};
}

static inline struct region take_block(struct live_heap *heap, uint64_t address)
{
    struct region_cut cut = {.piece = region_of(blocks_take(&heap->small, address))};
    const struct region *large = cut.piece.cohort ? NULL : regions_at(&heap->large, address);
    if (large)
        regions_cut(&heap->large, large->start, large->end, &cut);
    return cut.piece;
}

static inline void put_block(struct live_heap *heap, struct region block)
{
    if (size_of(block) < WIRE_LARGE_BLOCK) {
        struct block small = {block.start, (uint32_t)size_of(block), block.cohort};
        struct block replaced = blocks_put(&heap->small, small);
        free_block(heap, region_of(replaced));
        return;
    }
    free_block(heap, take_block(heap, block.start));
    for (struct region_cut cut; regions_cut(&heap->large, block.start, block.end, &cut);)
        slice_sums_free(&heap->slice_sums, cut.piece.cohort, weight_of_freed(cut.piece, HEAP_EXACT),
                        cut.pieces_left);
    regions_add(&heap->large, block);
}

static struct moving *find_moving(const struct live_heap *heap, int32_t tid)
{
    vec_each (moving, &heap->moving)
        if (moving->tid == tid)
            return moving;
    return NULL;
}

// Ends a thread's realloc or mremap. If that succeeded the old memory is freed, and otherwise it is put back.
static void end_move(struct live_heap *heap, int32_t tid, bool has_moved)
{
    for (struct moving *entry = find_moving(heap, tid); entry; entry = find_moving(heap, tid)) {
        struct moving moving = *entry;
        *entry = heap->moving.at[--heap->moving.count];
        if (!moving.is_mapping && has_moved) {
            free_block(heap, moving.region);
        } else if (!moving.is_mapping) {
            put_block(heap, moving.region);
        } else if (has_moved) {
            free_mapping(heap, (struct region_cut){moving.region, 0});
        } else {
            unmap(heap, moving.region.start, (uint64_t)size_of(moving.region));
            regions_add(&heap->mappings, moving.region);
        }
    }
}

static void begin_moving_mapping(struct live_heap *heap, const struct wire_free *freed)
{
    uint64_t end = freed->address + round_up(freed->size, heap->page_size);
    for (struct region_cut cut; regions_cut(&heap->mappings, freed->address, end, &cut);) {
        // This frees no bytes. It tells the sums that the mapping has split into more pieces.
        if (cut.piece.cohort && cut.pieces_left)
            slice_sums_free(&heap->slice_sums, cut.piece.cohort, (struct weight){0}, cut.pieces_left + 1);
        vec_push(&heap->moving, {freed->tid, true, cut.piece});
    }
}

// The region at that address if its untouched pages can be counted: a mapping, or a block too large to be
// sampled.
static struct region *find_measurable(const struct live_heap *heap, uint64_t address)
{
    struct region *block = regions_at(&heap->large, address);
    if (block)
        return size_of(*block) >= heap->interval ? block : NULL;
    struct region *mapping = regions_at(&heap->mappings, address);
    return mapping && mapping->cohort ? mapping : NULL;
}

// A page that was once touched stays so, even if it has since been swapped out or given back.
static void measure(struct live_heap *heap, struct region *block, int64_t untouched)
{
    untouched = MIN(untouched, block->is_measured ? block->untouched : size_of(*block));
    if (block->is_measured)
        slice_sums_touch(&heap->slice_sums, block->cohort, block->untouched - untouched, heap->read_at_ns);
    else
        slice_sums_add_untouched(&heap->slice_sums, block->cohort, untouched);
    block->untouched = untouched;
    block->is_measured = true;
}

void live_heap_take_reading(struct live_heap *heap, const region_vec *blocks, int64_t time_ns)
{
    vec_each (read, blocks) {
        struct region *block = find_measurable(heap, read->start);
        if (block && block->end == read->end && block->cohort == read->cohort)
            measure(heap, block, read->untouched);
    }
    heap->read_at_ns = time_ns;
}

void live_heap_take_free(struct live_heap *heap, const struct wire_free *freed)
{
    // This is no free: `size` is how much of the block is untouched.
    if (freed->free_kind == WIRE_MEASURED) {
        struct region *block = find_measurable(heap, freed->address);
        if (block)
            measure(heap, block, (int64_t)freed->size);
        return;
    }
    if (freed->free_kind == WIRE_FREED) {
        free_block(heap, take_block(heap, freed->address));
        return;
    }
    if (freed->free_kind == WIRE_UNMAPPED) {
        unmap(heap, freed->address, freed->size);
        return;
    }
    end_move(heap, freed->tid, freed->free_kind != WIRE_NOT_MOVED);
    struct region block =
        freed->free_kind == WIRE_MOVING_BLOCK ? take_block(heap, freed->address) : (struct region){0};
    if (block.cohort)
        vec_push(&heap->moving, {freed->tid, false, block});
    if (freed->free_kind == WIRE_MOVING_MAPPING)
        begin_moving_mapping(heap, freed);
}

bool live_heap_admit(struct live_heap *heap, const struct wire_allocation *allocation)
{
    if (allocation->source == WIRE_FROM_ALLOCATOR)
        return true;
    bool is_reserved = wire_source_is_reserved(allocation->source), is_known = allocation->size > 0;
    if (allocation->source == WIRE_FROM_REMAPPING) {
        const struct moving *old = find_moving(heap, allocation->tid);
        is_known &= old != NULL;
        is_reserved = old && !old->region.cohort;
        end_move(heap, allocation->tid, true);
    }
    unmap(heap, allocation->address, allocation->size);
    if (is_known && is_reserved) {
        regions_add(&heap->mappings, (struct region){allocation->address,
                                                     allocation->address + allocation->size, .cohort = 0});
        heap->reserved_bytes += (int64_t)allocation->size;
    }
    return is_known && !is_reserved;
}

void live_heap_add(struct live_heap *heap, const struct wire_allocation *allocation, uint32_t cohort)
{
    struct region region = {allocation->address, allocation->address + allocation->size, .cohort = cohort};
    bool is_block = allocation->source == WIRE_FROM_ALLOCATOR;
    slice_sums_allocate(&heap->slice_sums, cohort,
                        weight_of(size_of(region), is_block ? heap->interval : HEAP_EXACT));
    if (is_block)
        put_block(heap, region);
    else
        regions_add(&heap->mappings, region);
}

void live_heap_fini(struct live_heap *heap)
{
    slice_sums_fini(&heap->slice_sums);
    blocks_fini(&heap->small);
    vec_fini(&heap->large);
    vec_fini(&heap->mappings);
    vec_fini(&heap->moving);
}
