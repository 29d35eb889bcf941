#include "record/waits/lock_lives.h"

#include "common/base/hash.h"

enum { MOST_ADDRESSES = 1 << 18 };

void lock_lives_end(struct lock_lives *lives, process_id process, uint64_t address)
{
    if (lives->ends.count >= MOST_ADDRESSES) {
        idmap_fini(&lives->ends);
        lives->generation++;
    }
    uint64_t key = hash_word(process, address);
    idmap_put(&lives->ends, key, idmap_get(&lives->ends, key) % UINT32_MAX + 1);
}

uint64_t lock_lives_count(const struct lock_lives *lives, process_id process, uint64_t address)
{
    uint64_t ends = idmap_get(&lives->ends, hash_word(process, address));
    return ends ? (uint64_t)lives->generation << 32 | ends : 0;
}

void lock_lives_fini(struct lock_lives *lives)
{
    idmap_fini(&lives->ends);
}
