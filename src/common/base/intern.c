#include "common/base/intern.h"

#include "common/base/alloc.h"
#include "common/base/hash.h"

// Returns the id of the bytes, or 0. Sets `*hash` to their key, which after a collision is the next free one.
static uint32_t look_up(const struct interner *table, const void *bytes, size_t size, uint64_t *hash)
{
    for (*hash = hash_bytes(0, bytes, size);; ++*hash) {
        uint32_t id = idmap_get(&table->by_hash, *hash);
        if (!id)
            return 0;
        struct interned entry = interned_at(table, id);
        if (entry.size == size && (size == 0 || memcmp(entry.bytes, bytes, size) == 0))
            return id;
    }
}

uint32_t interned_id(const struct interner *table, const void *bytes, size_t size)
{
    uint64_t hash;
    return look_up(table, bytes, size, &hash);
}

uint32_t intern(struct interner *table, const void *bytes, size_t size, bool *added)
{
    uint64_t hash;
    uint32_t id = look_up(table, bytes, size, &hash);
    if (added)
        *added = id == 0;
    if (!id) {
        vec_push(&table->entries, {alloc_copy(bytes, size), size});
        id = (uint32_t)table->entries.count;
        idmap_put(&table->by_hash, hash, id);
    }
    return id;
}

const char *intern_text(struct interner *table, const char *text)
{
    return interned_at(table, intern(table, text, strlen(text), NULL)).bytes;
}

struct interned interned_at(const struct interner *table, uint32_t id)
{
    return table->entries.at[id - 1];
}

void interner_fini(struct interner *table)
{
    vec_each (entry, &table->entries)
        free(entry->bytes);
    vec_fini(&table->entries);
    idmap_fini(&table->by_hash);
}
