#include "target/agent/itt/handles.h"

#include <stdbool.h>

#include "common/base/hash.h"
#include "common/base/numbers.h"
#include "target/agent/core/pages.h"
#include "target/agent/ranges/labels.h"

enum { SLAB_SIZE = 256 << 10, BRANCH_BITS = 2 };
enum entry_kind { DOMAIN, STRING, COUNTER };

// A node of a tree that branches by the bits of a hash, so it never has to be rebuilt.
struct entry {
    struct entry *_Atomic below[1 << BRANCH_BITS];
    uint64_t hash;
    union {
        struct itt_domain domain;
        struct itt_string string;
        struct itt_counter counter;
    };
    char text[];
};

struct slab {
    _Atomic size_t used;
};

static struct entry *_Atomic root;

// Returns zeroed memory, which is never freed; or NULL.
static void *allocate(size_t size)
{
    static struct slab *_Atomic newest;
    size = round_up(size, sizeof(uint64_t));
    if (size > SLAB_SIZE / 4)
        return pages_map(size, -1);
    for (;;) {
        struct slab *slab = newest;
        size_t at = slab ? atomic_fetch_add(&slab->used, size) : SLAB_SIZE;
        if (sizeof *slab + at + size <= SLAB_SIZE)
            return (char *)(slab + 1) + at;
        struct slab *fresh = pages_map(SLAB_SIZE, -1);
        if (!fresh)
            return NULL;
        if (!atomic_compare_exchange_strong(&newest, &slab, fresh))
            pages_unmap(fresh, SLAB_SIZE);
    }
}

struct wanted {
    enum entry_kind kind;
    const char *text;
    size_t length;
    const char *domain; // of a counter, as is the type
    int type;
};

static struct entry *make_entry(const struct wanted *wanted, uint64_t hash)
{
    struct entry *entry = allocate(sizeof *entry + wanted->length + 1);
    if (!entry)
        return NULL;
    entry->hash = hash;
    memcpy(entry->text, wanted->text, wanted->length);
    if (wanted->kind == DOMAIN)
        entry->domain = (struct itt_domain){true, {.text = entry->text}};
    else if (wanted->kind == STRING)
        entry->string = (struct itt_string){.text = entry->text};
    else
        entry->counter =
            (struct itt_counter){.name = entry->text, .domain = wanted->domain, .type = wanted->type};
    return entry;
}

// Finds or adds an entry. Texts are not compared: equal 64-bit hashes are taken to mean equal texts.
static void *find(struct wanted wanted)
{
    uint64_t hash = hash_bytes(hash_word((uint64_t)wanted.domain + (uint32_t)wanted.type, wanted.kind),
                               wanted.text, wanted.length);
    struct entry *fresh = NULL, *_Atomic *place = &root;
    for (uint64_t bits = hash;; bits <<= BRANCH_BITS) {
        struct entry *entry = atomic_load_explicit(place, memory_order_acquire);
        if (!entry) {
            if (!fresh)
                fresh = make_entry(&wanted, hash);
            if (!fresh)
                return NULL;
            if (atomic_compare_exchange_strong(place, &entry, fresh))
                return &fresh->domain;
        }
        if (entry->hash == hash)
            return &entry->domain;
        place = &entry->below[bits >> (64 - BRANCH_BITS)];
    }
}

struct itt_domain *itt_handles_domain(const char *name)
{
    return name ? find((struct wanted){.kind = DOMAIN, .text = name, .length = strlen(name)}) : NULL;
}

struct itt_string *itt_handles_string(const char *text, size_t length)
{
    return text ? find((struct wanted){.kind = STRING, .text = text, .length = strnlen(text, length)}) : NULL;
}

struct itt_counter *itt_handles_counter(const char *name, const char *domain, int type)
{
    const char *kept_domain = itt_text(itt_handles_string(domain, SIZE_MAX / 2));
    return name ? find((struct wanted){COUNTER, name, strlen(name), kept_domain, type}) : NULL;
}

uint64_t itt_handles_hash_of(const struct itt_domain *domain)
{
    static struct itt_domain nameless;
    struct itt_string *name = domain ? (struct itt_string *)&domain->name : &nameless.name;
    uint64_t hash = atomic_load_explicit(&name->ours, memory_order_relaxed);
    if (!hash) {
        hash = labels_domain(name->text ? name->text : ITT_DEFAULT_DOMAIN);
        name->ours = hash;
    }
    return hash;
}

uint64_t itt_handles_label(uint64_t domain, const char *name)
{
    return domain & WIRE_EXCLUDED ? 0 : labels_intern(&(struct wire_label){.domain = domain}, name);
}

uint64_t itt_handles_range(uint64_t domain, const struct itt_id *id)
{
    return id->words[0] | id->words[1] | id->words[2] ? hash_bytes(domain, id, sizeof *id) | 1 : 0;
}
