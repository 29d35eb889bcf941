#include "target/agent/ranges/definitions.h"

#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "target/agent/core/channel.h"
#include "target/agent/core/pages.h"

enum { ROOM = 8 << 20, PLACES = 1 << 16, MOST_PROBES = 16 };

struct entry {
    _Atomic uint32_t kind; // 0 until it is whole
    uint32_t size;
};

static struct kept_records {
    _Atomic uint64_t hashes[PLACES];
    _Atomic size_t used;
    unsigned char entries[ROOM];
} * _Atomic kept;

static bool is_new(uint64_t hash)
{
    for (size_t probe = 0; probe < MOST_PROBES; probe++) {
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&kept->hashes[(hash / 2 + probe) % PLACES], &found, hash))
            return true;
        if (found == hash)
            return false;
    }
    return true;
}

void definitions_keep(enum wire_kind kind, const void *header, size_t header_size, const void *rest,
                      size_t rest_size)
{
    bool is_definition =
        kind == WIRE_NAME || kind == WIRE_SCHEMA || kind == WIRE_COUNTER || kind == WIRE_SCOPE;
    if (!kept || !is_definition)
        return;
    uint64_t hash = hash_bytes(hash_bytes(kind, header, header_size), rest_size ? rest : "", rest_size);
    if (!is_new(hash | 1))
        return;
    size_t size = round_up(sizeof(struct entry) + header_size + rest_size, sizeof(uint64_t));
    size_t at = atomic_fetch_add(&kept->used, size);
    if (at + size + sizeof(struct entry) > ROOM)
        return;
    struct entry *entry = (struct entry *)(kept->entries + at);
    entry->size = (uint32_t)(header_size + rest_size);
    memcpy(mempcpy(entry + 1, header, header_size), rest_size ? rest : "", rest_size);
    entry->kind = kind;
}

void definitions_resend(void)
{
    if (!kept)
        kept = pages_map(sizeof *kept, -1);
    if (!kept)
        return;
    const struct entry *entry = (const struct entry *)kept->entries;
    while (entry->kind) {
        channel_send(entry->kind, entry + 1, entry->size);
        size_t size = round_up(sizeof *entry + entry->size, sizeof(uint64_t));
        entry = (const struct entry *)((const char *)entry + size);
    }
}
