// Collects the key-value pairs that ITT attaches to a range (a span of time that the program marks) while it
// is open. When the range ends they become its payload, a JSON object. Until then the range's payload is a
// negative number: the complement of its index here.
#pragma once
#include "record/ranges/range_log.h"

struct metadata {
    uint64_t id;    // by which the program knows a pushed range; or 0
    buffer members; // the object so far, without its closing brace
};

// All zeros at first.
struct metadata_set {
    VEC(struct metadata) all;
    id_vec spare;
};

static inline bool metadata_is_pending(int64_t payload_type, int64_t payload)
{
    return payload_type == PAYLOAD_JSON && payload < 0;
}

static inline struct metadata *metadata_set_at(const struct metadata_set *set, int64_t payload)
{
    return &set->all.at[~payload];
}

// Returns the negative payload that stands for a new, empty object.
int64_t metadata_set_open(struct metadata_set *set);
// Writes the object to the result, and makes it the range's payload.
void metadata_set_close(struct metadata_set *set, struct range_log *log, struct range_event *range);
void metadata_set_fini(struct metadata_set *set);

// Adds a member. A key that is there already gets a number, as in "key 2". Fails if the object is full.
bool metadata_add(struct metadata *metadata, const char *key, const char *json);
