#include "record/pools/worker_stacks.h"

enum { MOST_LOCATIONS = 1 << 21, MOST_STACKS = 1 << 17 }; // in a generation

static const struct worker_stack *find(const struct worker_stack_generation *generation, stack_id id)
{
    uint32_t position = idmap_get(&generation->by_id, id);
    return position ? &generation->stacks.at[position - 1] : NULL;
}

static void generation_fini(struct worker_stack_generation *generation)
{
    idmap_fini(&generation->by_id);
    vec_fini(&generation->stacks);
    vec_fini(&generation->locations);
}

const struct library *worker_stacks_find_pool(const struct worker_stacks *stacks, stack_id id)
{
    const struct worker_stack *stack = find(&stacks->current, id);
    if (!stack)
        stack = find(&stacks->previous, id);
    return stack ? stack->pool : NULL;
}

void worker_stacks_add(struct worker_stacks *stacks, stack_id id, const struct library *pool,
                       const location_id *locations, size_t count)
{
    struct worker_stack_generation *current = &stacks->current;
    if (idmap_get(&current->by_id, id))
        return;
    if (current->locations.count > MOST_LOCATIONS || current->stacks.count > MOST_STACKS) {
        generation_fini(&stacks->previous);
        stacks->previous = *current;
        *current = (struct worker_stack_generation){0};
    }
    vec_reserve(&current->stacks, current->stacks.count + 1);
    vec_reserve(&current->locations, current->locations.count + count);
    vec_push(&current->stacks, {.pool = pool, .first = current->locations.count, .count = count});
    idmap_put(&current->by_id, id, (uint32_t)current->stacks.count);
    for (size_t i = 0; i < count; i++)
        vec_push(&current->locations, locations[i]);
}

void worker_stacks_copy(struct worker_stacks *stacks, stack_id id, id_vec *out)
{
    const struct worker_stack_generation *generation =
        find(&stacks->current, id) ? &stacks->current : &stacks->previous;
    const struct worker_stack *stack = find(generation, id);
    out->count = 0;
    for (size_t i = 0; i < stack->count; i++)
        vec_push(out, generation->locations.at[stack->first + i]);
    worker_stacks_add(stacks, id, stack->pool, out->at, out->count);
}

void worker_stacks_fini(struct worker_stacks *stacks)
{
    generation_fini(&stacks->current);
    generation_fini(&stacks->previous);
}
