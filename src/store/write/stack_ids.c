#include "store/write/stack_ids.h"

enum { MOST_IN_ALL = 1 << 22, MOST_OTHERS = 1300000 }; // in 16 and 32 MiB

stack_id stack_ids_find(struct stack_ids *ids, stack_id parent, location_id location)
{
    uint32_t *next = parent > ids->forgotten ? &ids->next_locations.at[parent - ids->forgotten - 1] : NULL;
    if (next && *next == location + 1)
        return parent + 1;
    if (next && parent == ids->count) {
        *next = location + 1;
    } else {
        uint64_t key = (uint64_t)parent << 32 | location;
        stack_id id = idmap_get(&ids->others, key);
        if (id)
            return id;
        idmap_put(&ids->others, key, ids->count + 1);
    }
    vec_push(&ids->next_locations, 0);
    return ++ids->count;
}

bool stack_ids_are_many(const struct stack_ids *ids)
{
    return ids->next_locations.count > MOST_IN_ALL - UINT16_MAX || ids->others.count > MOST_OTHERS;
}

void stack_ids_forget(struct stack_ids *ids)
{
    ids->forgotten = ids->count;
    vec_fini(&ids->next_locations);
    idmap_fini(&ids->others);
    vec_fini(&ids->recent);
}
