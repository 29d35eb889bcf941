// Makes the handles of domains, strings and counters for Intel's ITT annotation API. The libraries that use
// it look inside handles, never free one, and may ask for the same one on every call. So each text has one
// entry for the life of the process. No lock is taken.
#pragma once
#include "target/agent/itt/types.h"

#define ITT_DEFAULT_DOMAIN "ITT" // of events, and of counters that name none

// These give NULL for a NULL name, and when memory runs out.
struct itt_domain *itt_handles_domain(const char *name);
struct itt_string *itt_handles_string(const char *text, size_t length);
struct itt_counter *itt_handles_counter(const char *name, const char *domain, int type);

// The hash by which the recorder (the plait process) knows a domain. It has the bit WIRE_EXCLUDED if the user
// has filtered the domain out. `domain` may be NULL.
uint64_t itt_handles_hash_of(const struct itt_domain *domain);
// The "label" of a name in a domain: a hash that stands for both in records. 0 if the domain is excluded.
// `name` may be NULL.
uint64_t itt_handles_label(uint64_t domain, const char *name);
// Turns the id that a program gives to a task or a frame into plait's id of that span of time; 0 for the null
// id.
uint64_t itt_handles_range(uint64_t domain, const struct itt_id *id);

static inline const char *itt_text(const struct itt_string *string)
{
    return string ? string->text : NULL;
}
