// What one process has registered with NVTX and ITT under numbers of its own: names of categories and of
// objects, schemas of payloads, counters and their scopes. Each is kept as the bytes that the process sent,
// under its kind, its NVTX domain and its number. All zeros is an empty set.
#pragma once

#include "common/base/idmap.h"
#include "common/base/intern.h"

enum definition_kind {
    DEFINED_CATEGORY,
    DEFINED_SCHEMA,
    DEFINED_COUNTER,
    DEFINED_SCOPE, // its whole path
    DEFINED_SYNC_TYPE,
    DEFINED_SYNC_NAME
};

struct definitions {
    struct idmap by_key;
    struct interner records;
    VEC(uint64_t) keys;
};

// Replaces any earlier one.
void definitions_add(struct definitions *set, enum definition_kind kind, uint64_t domain, uint64_t id,
                     const void *record, size_t size);
// The bytes are NULL if there is none, and else followed by a NUL.
struct interned definitions_find(const struct definitions *set, enum definition_kind kind, uint64_t domain,
                                 uint64_t id);
// For a fork child.
void definitions_copy(struct definitions *to, const struct definitions *from);
void definitions_fini(struct definitions *set);
