#include "record/ranges/definitions.h"

#include "common/base/hash.h"

static uint64_t key_of(enum definition_kind kind, uint64_t domain, uint64_t id)
{
    return hash_word(hash_word(hash_word(0, kind), domain), id);
}

static void put(struct definitions *set, uint64_t key, const void *record, size_t size)
{
    if (!idmap_get(&set->by_key, key))
        vec_push(&set->keys, key);
    idmap_put(&set->by_key, key, intern(&set->records, record, size, NULL));
}

void definitions_add(struct definitions *set, enum definition_kind kind, uint64_t domain, uint64_t id,
                     const void *record, size_t size)
{
    put(set, key_of(kind, domain, id), record, size);
}

struct interned definitions_find(const struct definitions *set, enum definition_kind kind, uint64_t domain,
                                 uint64_t id)
{
    uint32_t record = idmap_get(&set->by_key, key_of(kind, domain, id));
    return record ? interned_at(&set->records, record) : (struct interned){0};
}

void definitions_copy(struct definitions *to, const struct definitions *from)
{
    vec_each (key, &from->keys) {
        struct interned record = interned_at(&from->records, idmap_get(&from->by_key, *key));
        put(to, *key, record.bytes, record.size);
    }
}

void definitions_fini(struct definitions *set)
{
    idmap_fini(&set->by_key);
    interner_fini(&set->records);
    vec_fini(&set->keys);
}
