// ITT's handles. Clients look inside them, never free one, and may ask for the same one on every call.
// So each text has one entry for the life of the process. No lock is taken.
#pragma once
#include "target/agent/itt/types.h"

#define ITT_DEFAULT_DOMAIN "ITT" // of events, and of counters that name none

// These give NULL for a NULL name, and when memory runs out.
struct itt_domain *itt_handles_domain(const char *name);
struct itt_string *itt_handles_string(const char *text, size_t length);
struct itt_counter *itt_handles_counter(const char *name, const char *domain, int type);

// As labels_domain. `domain` may be NULL.
uint64_t itt_handles_hash_of(const struct itt_domain *domain);
// 0 if the domain is excluded. `name` may be NULL.
uint64_t itt_handles_label(uint64_t domain, const char *name);
// The id of the range that a program calls by this id; 0 for the null id.
uint64_t itt_handles_range(uint64_t domain, const struct itt_id *id);

static inline const char *itt_text(const struct itt_string *string)
{
    return string ? string->text : NULL;
}
