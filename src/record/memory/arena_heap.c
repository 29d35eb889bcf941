#include "record/memory/arena_heap.h"

#include "common/base/alloc.h"
#include "common/base/cleanup.h"
#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "store/write/writer.h"

// Allocates `count` pages, and returns their cohort. That is born at the time of the touch, so that the
// touch's ranges hold it, and a pause drops it.
static uint32_t allocate(struct arena_heap *heap, const struct touch *touch, location_id marker,
                         int64_t count)
{
    struct event origin = touch->origin;
    origin.stack = store_intern_node(heap->writer, (stack_id)origin.stack, marker);
    uint64_t key = hash_bytes(0, &origin, sizeof origin);
    struct weight weight = {.bytes = count * (int64_t)heap->page_size, .count = count * HEAP_COUNT_UNIT};
    heap->counted_pages += count;
    uint32_t cohort = slice_sums_allocate_earlier(heap->slice_sums, key, origin, weight, (uint32_t)count);
    worker_cohorts_add(heap->worker_cohorts, heap->slice_sums, cohort, touch->errand, marker);
    return cohort;
}

static void free_counted(struct arena_heap *heap, uint32_t cohort, int64_t count)
{
    heap->counted_pages -= count;
    slice_sums_free(heap->slice_sums, cohort, (struct weight){.bytes = count * (int64_t)heap->page_size},
                    1 - (int)count);
}

void arena_heap_add(struct arena_heap *heap, const page_set_vec *sets, const touch_vec *touches,
                    location_id marker)
{
    int64_t count = 0;
    vec_each (set, sets)
        count += pages_count(set->pages);
    SCOPED(drop_memory) int64_t *shares = alloc_zeroed(touches->count, sizeof *shares);
    touches_share(touches, count, shares);

    size_t next_touch = 0;
    int64_t left_of_share = 0;
    uint32_t cohort = 0;
    vec_each (set, sets) {
        struct page_group *group = page_groups_add(&heap->groups, set->group);
        if (!group->cohorts)
            group->cohorts = alloc_zeroed(WIRE_GROUP_PAGES, sizeof *group->cohorts);
        group->resident |= set->pages;
        group->counted |= set->pages;
        for (uint64_t pages = set->pages; pages; pages &= pages - 1) {
            for (; !left_of_share; next_touch++) {
                left_of_share = shares[next_touch];
                if (left_of_share)
                    cohort = allocate(heap, &touches->at[next_touch], marker, left_of_share);
            }
            group->cohorts[__builtin_ctzll(pages)] = cohort;
            left_of_share--;
        }
    }
}

void arena_heap_add_inherited(struct arena_heap *heap, struct page_set set)
{
    if (set.pages)
        page_groups_add(&heap->groups, set.group)->resident |= set.pages;
}

void arena_heap_inherit(struct arena_heap *child, const struct arena_heap *parent, int64_t forked_ns)
{
    vec_each (group, &parent->groups.all) {
        struct page_set set = {group->number, group->resident};
        for (uint64_t pages = group->counted; pages; pages &= pages - 1) {
            int page = __builtin_ctzll(pages);
            if (slice_sums_birth_ns(parent->slice_sums, group->cohorts[page]) > forked_ns)
                set.pages &= ~(UINT64_C(1) << page);
        }
        arena_heap_add_inherited(child, set);
    }
}

static void free_reused(struct arena_heap *heap, struct reused_pages *reused, int64_t count)
{
    if (count > 0)
        free_counted(heap, reused->cohort, count);
    reused->count -= count;
    heap->reused_pages -= count;
}

static void drop_empty_reused(struct arena_heap *heap)
{
    size_t kept = 0;
    vec_each (reused, &heap->reused)
        if (reused->count)
            heap->reused.at[kept++] = *reused;
    heap->reused.count = kept;
}

void arena_heap_limit_reused(struct arena_heap *heap, int64_t most)
{
    if (heap->reused_pages <= most)
        return;
    vec_each (reused, &heap->reused)
        free_reused(heap, reused, MIN(reused->count, heap->reused_pages - MAX(most, 0)));
    drop_empty_reused(heap);
}

// Frees up to `count` of the reused pages that lie about between the two pages.
static void free_reused_between(struct arena_heap *heap, uint64_t first, uint64_t last, int64_t count)
{
    vec_each (reused, &heap->reused) {
        int64_t freed =
            reused->near_page >= first && reused->near_page <= last ? MIN(reused->count, count) : 0;
        free_reused(heap, reused, freed);
        count -= freed;
    }
    drop_empty_reused(heap);
}

static void free_in_group(struct arena_heap *heap, struct page_group *group, uint64_t pages, bool is_lazy)
{
    uint64_t counted = pages & group->counted;
    for (uint64_t left = counted; left; left &= left - 1)
        free_counted(heap, group->cohorts[__builtin_ctzll(left)], 1);
    group->counted &= ~counted;
    heap->lazily_freed_pages -= pages_count(group->lazily_freed);
    if (is_lazy) {
        group->lazily_freed |= counted;
    } else {
        group->lazily_freed &= ~pages;
        group->resident &= ~pages;
    }
    heap->lazily_freed_pages += pages_count(group->lazily_freed);
    if (!group->resident)
        page_groups_remove(&heap->groups, group);
}

void arena_heap_free(struct arena_heap *heap, const page_set_vec *sets, bool is_lazy)
{
    // Pages that are given back a second time have probably been reused.
    uint64_t first_again = UINT64_MAX, last_again = 0;
    int64_t count_again = 0;
    vec_each (set, sets) {
        struct page_group *group = page_groups_find(&heap->groups, set->group);
        if (!group)
            continue;
        uint64_t again = set->pages & group->lazily_freed, group_start = set->group * WIRE_GROUP_PAGES;
        if (again) {
            first_again = MIN(first_again, group_start + (uint64_t)__builtin_ctzll(again));
            last_again =
                MAX(last_again, group_start + WIRE_GROUP_PAGES - 1 - (uint64_t)__builtin_clzll(again));
            count_again += pages_count(again);
        }
        free_in_group(heap, group, set->pages, is_lazy);
    }
    if (count_again)
        free_reused_between(heap, first_again, last_again, count_again);
    arena_heap_limit_reused(heap, heap->lazily_freed_pages);
}

// The pages are shared out a group at a time, which keeps the list short.
void arena_heap_add_reused(struct arena_heap *heap, int64_t count, const touch_vec *touches)
{
    SCOPED(drop_memory) int64_t *shares = alloc_zeroed(touches->count, sizeof *shares);
    touches_share(touches, count / WIRE_GROUP_PAGES, shares);
    for (size_t i = 0; i < touches->count; i++) {
        const struct touch *touch = &touches->at[i];
        struct reused_pages reused = {touch->address / heap->page_size, shares[i] * WIRE_GROUP_PAGES, 0};
        if (!reused.count)
            continue;
        reused.cohort = allocate(heap, touch, touch->marker, reused.count);
        heap->reused_pages += reused.count;
        vec_push(&heap->reused, reused);
    }
}

void arena_heap_fini(struct arena_heap *heap)
{
    page_groups_fini(&heap->groups);
    vec_fini(&heap->reused);
}
