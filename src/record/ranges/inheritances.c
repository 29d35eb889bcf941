#include "record/ranges/inheritances.h"

// Far more tasks than fit into a machine's memory. Only damaged records lead here.
enum { MOST_CONTEXTS = 1 << 24 };

void inheritances_put(struct inheritances *inheritances, uint64_t context, struct inheritance inheritance)
{
    inheritances_remove(inheritances, context);
    if (!inheritance.ranges.count || inheritances->by_context.count >= MOST_CONTEXTS) {
        vec_fini(&inheritance.ranges);
        return;
    }
    uint32_t position = (uint32_t)inheritances->all.count + 1;
    if (inheritances->spare.count)
        position = inheritances->spare.at[--inheritances->spare.count];
    *vec_slot(&inheritances->all, position - 1) = inheritance;
    idmap_put(&inheritances->by_context, context, position);
}

const inherited_range_vec *inheritances_find(const struct inheritances *inheritances, uint64_t context,
                                             thread_id thread)
{
    uint32_t position = idmap_get(&inheritances->by_context, context);
    const struct inheritance *found = position ? &inheritances->all.at[position - 1] : NULL;
    return found && found->thread == thread ? &found->ranges : NULL;
}

void inheritances_remove(struct inheritances *inheritances, uint64_t context)
{
    uint32_t position = idmap_get(&inheritances->by_context, context);
    if (!position)
        return;
    vec_fini(&inheritances->all.at[position - 1].ranges);
    vec_push(&inheritances->spare, position);
    idmap_remove(&inheritances->by_context, context);
}

void inheritances_fini(struct inheritances *inheritances)
{
    vec_each (inheritance, &inheritances->all)
        vec_fini(&inheritance->ranges);
    vec_fini(&inheritances->all);
    vec_fini(&inheritances->spare);
    idmap_fini(&inheritances->by_context);
}
