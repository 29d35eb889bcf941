#include "record/memory/arena_samples.h"

#include "record/memory/memory_source.h"
#include "record/stacks/sample_stack.h"

static enum touch_kind kind_of_touch(const struct arenas *arenas, uint64_t address)
{
    uint64_t page = arenas_page_of(arenas, address), bit = UINT64_C(1) << page % WIRE_GROUP_PAGES;
    const struct page_group *group = page_groups_find(&arenas->heap.groups, page / WIRE_GROUP_PAGES);
    if (!group || !(group->resident & bit))
        return TOUCH_OF_NEW_PAGE;
    return group->lazily_freed & bit ? TOUCH_OF_FREED_PAGE : TOUCH_OF_KNOWN_PAGE;
}

// Whether one of the touches is of that kind, and in that arena.
static bool has_similar(const struct touch *touches, size_t count, const struct region *arena,
                        enum touch_kind kind)
{
    for (size_t i = 0; i < count; i++)
        if (touches[i].kind == kind && touches[i].address >= arena->start && touches[i].address < arena->end)
            return true;
    return false;
}

static uint32_t count_new_faults(struct thread *thread, const struct wire_sample *sample)
{
    uint32_t before = faults_of_thread(thread)->count;
    faults_of_thread(thread)->count = sample->page_faults;
    return sample->page_faults > before ? sample->page_faults - before : 0;
}

void arena_samples_take(struct process *process, const struct sample_stack *stack)
{
    struct arenas *arenas = &memory_of_process(process)->arenas;
    const struct wire_sample *sample = &stack->sample;
    if (!sample->page_faults && !arenas->regions.count)
        return;
    struct event origin = {.time_ns =
                               recording_time(process->recording, MIN(sample->time_ns, clock_now_ns())),
                           .thread = stack->thread,
                           .stack = stack->id,
                           .context = stack->context};
    uint32_t faults =
        count_new_faults(thread_set_find(&process->threads, sample->tid, origin.time_ns), sample);
    arena_readings_see_sample(&arenas->readings, origin.time_ns);

    struct touch found[ARCH_REGISTERS + 1];
    size_t count = 0;
    for (int number = 0; number < ARCH_PC; number++) {
        uint64_t address = sample->registers.value[number];
        const struct region *arena = regions_holding(&arenas->regions, address);
        if (!arena)
            continue;
        enum touch_kind kind = kind_of_touch(arenas, address);
        uint32_t weight = kind == TOUCH_OF_FREED_PAGE ? 1 : faults;
        if (weight && !has_similar(found, count, arena, kind))
            found[count++] =
                (struct touch){.address = address, .marker = arena->marker, .weight = weight, .kind = kind};
    }
    if (sample->called_function && faults && arenas->regions.count)
        found[count++] = (struct touch){.weight = faults, .kind = TOUCH_BY_CALL};
    for (size_t i = 0; i < count; i++) {
        found[i].origin = origin;
        found[i].errand = parallel_note_errand(process, sample->tid, stack->id);
        touches_add(&arenas->touches, found[i]);
    }
}
