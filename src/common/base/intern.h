// Gives equal byte strings equal ids. Ids are dense and start at 1. All zeros is an empty table.
// A struct used as a key must have no padding. One thread at a time.
#pragma once
#include <stdbool.h>

#include "common/base/idmap.h"
#include "common/base/vec.h"

struct interned {
    void *bytes;
    size_t size;
};

struct interner {
    struct idmap by_hash;
    VEC(struct interned) entries;
};

// Copies the bytes. `added` may be NULL.
uint32_t intern(struct interner *table, const void *bytes, size_t size, bool *added);
// 0 if these bytes have not been interned.
uint32_t interned_id(const struct interner *table, const void *bytes, size_t size);
// The table's own copy of `text`: equal texts give equal pointers.
const char *intern_text(struct interner *table, const char *text);
// The copy is followed by a NUL, and stays in place as long as the table lives.
struct interned interned_at(const struct interner *table, uint32_t id);
void interner_fini(struct interner *table);
