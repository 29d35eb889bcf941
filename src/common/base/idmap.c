#include "common/base/idmap.h"

#include <stdlib.h>

#include "common/base/alloc.h"
#include "common/base/hash.h"

struct idmap_slot {
    uint64_t key;
    uint32_t id;
};

static struct idmap_slot *find(const struct idmap *map, uint64_t key)
{
    size_t mask = map->capacity - 1;
    size_t index = hash_word(0, key) & mask;
    while (map->slots[index].id && map->slots[index].key != key)
        index = (index + 1) & mask;
    return &map->slots[index];
}

uint32_t idmap_get(const struct idmap *map, uint64_t key)
{
    return map->capacity ? find(map, key)->id : 0;
}

static void grow(struct idmap *map)
{
    struct idmap old = *map;
    map->capacity = old.capacity ? old.capacity * 2 : 16;
    map->slots = alloc_zeroed(map->capacity, sizeof *map->slots);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].id)
            *find(map, old.slots[i].key) = old.slots[i];
    free(old.slots);
}

void idmap_put(struct idmap *map, uint64_t key, uint32_t id)
{
    if (map->count * 3 >= map->capacity * 2)
        grow(map);
    struct idmap_slot *slot = find(map, key);
    map->count += !slot->id;
    *slot = (struct idmap_slot){key, id};
}

void idmap_remove(struct idmap *map, uint64_t key)
{
    struct idmap_slot *slot = map->capacity ? find(map, key) : NULL;
    if (!slot || !slot->id)
        return;
    // Closes the hole: a later entry moves into it, unless the search for that entry would not pass there.
    size_t mask = map->capacity - 1, hole = (size_t)(slot - map->slots);
    for (size_t next = (hole + 1) & mask; map->slots[next].id; next = (next + 1) & mask) {
        size_t steps_from_home = (next - hash_word(0, map->slots[next].key)) & mask;
        size_t steps_from_hole = (next - hole) & mask;
        if (steps_from_home >= steps_from_hole) {
            map->slots[hole] = map->slots[next];
            hole = next;
        }
    }
    map->slots[hole].id = 0;
    map->count--;
}

void idmap_fini(struct idmap *map)
{
    free(map->slots);
    *map = (struct idmap){0};
}
