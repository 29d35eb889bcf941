#include "record/pools/idle_waits.h"

enum { MOST_KEYS = 4096 };

void idle_waits_add(struct idle_waits *waits, uint64_t object, stack_id stack)
{
    if (waits->objects.count >= MOST_KEYS || waits->stacks.count >= MOST_KEYS)
        idle_waits_fini(waits);
    idmap_put(&waits->objects, object, true);
    idmap_put(&waits->stacks, stack, true);
}

bool idle_waits_has_object(const struct idle_waits *waits, uint64_t object)
{
    return idmap_get(&waits->objects, object);
}

bool idle_waits_has_like(const struct idle_waits *waits, uint64_t object, stack_id stack)
{
    return idmap_get(&waits->objects, object) || idmap_get(&waits->stacks, stack);
}

void idle_waits_fini(struct idle_waits *waits)
{
    idmap_fini(&waits->objects);
    idmap_fini(&waits->stacks);
}
