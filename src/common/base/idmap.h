// A hash table from 64-bit keys to non-zero 32-bit ids. All zeros is an empty one.
// One thread at a time.
#pragma once
#include <stddef.h>
#include <stdint.h>

struct idmap {
    struct idmap_slot *slots;
    size_t count, capacity;
};

// 0 if the key is absent.
uint32_t idmap_get(const struct idmap *map, uint64_t key);
void idmap_put(struct idmap *map, uint64_t key, uint32_t id);
void idmap_remove(struct idmap *map, uint64_t key);
// Leaves an empty table.
void idmap_fini(struct idmap *map);
